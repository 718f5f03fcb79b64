apiVersion: apps/v1
kind: Deployment
metadata:
  name: streamnb-teach
spec:
  # Two at once would ask about the same messages, and each spend the budget.
  replicas: 1
  strategy:
    type: Recreate
  selector:
    matchLabels:
      app.kubernetes.io/name: streamnb-teach
  template:
    metadata:
      labels:
        app.kubernetes.io/name: streamnb-teach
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
        - name: teach
          image: streamnb:0.2.0
          args: [teach]
          envFrom:
            - configMapRef:
                name: streamnb
            - secretRef:
                name: streamnb-kafka
                optional: true
            # STREAMNB_LLM_URL, STREAMNB_LLM_MODEL and STREAMNB_LLM_API_KEY
            - secretRef:
                name: streamnb-llm
          ports:
            - name: metrics
              containerPort: 9464
          startupProbe:
            httpGet:
              path: /healthz
              port: metrics
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 120
          livenessProbe:
            httpGet:
              path: /healthz
              port: metrics
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet:
              path: /readyz
              port: metrics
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
