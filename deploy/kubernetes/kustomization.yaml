apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - service.yaml
  - statefulset.yaml

labels:
  - pairs:
      app.kubernetes.io/name: streamnb
    includeSelectors: true

configMapGenerator:
  - name: streamnb
    literals:
      - STREAMNB_BOOTSTRAP_SERVERS=kafka:9092
      - STREAMNB_NAME=streamnb
      - STREAMNB_PARTITIONS=6
