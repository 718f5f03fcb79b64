apiVersion: v1
kind: Service
metadata:
  name: streamnb-teach
spec:
  # Only for Prometheus, which should scrape it even when it is not ready.
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: streamnb-teach
  ports:
    - name: metrics
      port: 9464
      targetPort: metrics
