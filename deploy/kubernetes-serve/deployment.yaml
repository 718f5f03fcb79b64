apiVersion: apps/v1
kind: Deployment
metadata:
  name: streamnb-serve
spec:
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: streamnb-serve
  template:
    metadata:
      labels:
        app.kubernetes.io/name: streamnb-serve
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: serve
          image: streamnb:0.2.0
          args: [serve]
          envFrom:
            - configMapRef:
                name: streamnb
            - secretRef:
                name: streamnb-kafka
                optional: true
          env:
            - name: STREAMNB_HTTP_HOST
              value: 0.0.0.0
            - name: STREAMNB_HTTP_TOKEN
              valueFrom:
                secretKeyRef:
                  name: streamnb-serve
                  key: token
          ports:
            - name: http
              containerPort: 8464
          startupProbe:
            httpGet:
              path: /healthz
              port: http
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 120
          livenessProbe:
            httpGet:
              path: /healthz
              port: http
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet:
              path: /readyz
              port: http
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests:
              cpu: 250m
              memory: 768Mi
            limits:
              memory: 1536Mi
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: tls
              mountPath: /etc/streamnb/tls
              readOnly: true
      volumes:
        - name: tls
          secret:
            secretName: streamnb-kafka-tls
            defaultMode: 0440
            optional: true
