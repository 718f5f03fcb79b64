apiVersion: v1
kind: Service
metadata:
  name: streamnb
spec:
  # Headless, so the name resolves to every worker. One that is not ready is still worth scraping.
  clusterIP: None
  publishNotReadyAddresses: true
  ports:
    - name: metrics
      port: 9464
      targetPort: metrics
