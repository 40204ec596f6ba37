apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - deployment.yaml
  - disruption-budget.yaml

labels:
  - pairs: {app.kubernetes.io/name: outbox-relay}
    includeSelectors: true

# The generated name has the file's hash, so an edit rolls the replicas.
configMapGenerator:
  - name: outbox-relay
    files: [relay.yaml]

images:
  - name: outbox-relay
    newName: outbox-relay # where you pushed the image
    newTag: dev
