apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: streamnb
spec:
  serviceName: streamnb
  replicas: 2
  podManagementPolicy: Parallel
  template:
    spec:
      automountServiceAccountToken: false
      # Service links are variables named after each Service, which could pass for settings.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 20
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: streamnb
          image: streamnb:0.2.0
          args: [run]
          envFrom:
            - configMapRef:
                name: streamnb
            - secretRef:
                name: streamnb-kafka
                optional: true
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
              cpu: 500m
              memory: 768Mi
            limits:
              memory: 1536Mi
          # The root file system stays writable: numba refills its cache on another kind of CPU.
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: state
              mountPath: /var/lib/streamnb
            - name: tls
              mountPath: /etc/streamnb/tls
              readOnly: true
      volumes:
        - name: tls
          secret:
            secretName: streamnb-kafka-tls
            defaultMode: 0440
            optional: true
  volumeClaimTemplates:
    - metadata:
        name: state
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests:
            storage: 10Gi
