# kubectl apply -k deploy/kubernetes, once the secret exists. See docs/deployment.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: lanekeeper
resources: [gateway.yaml, redis.yaml]

images:
  - name: lanekeeper
    newName: registry.example.com/lanekeeper
    newTag: 0.1.0

configMapGenerator:
  - name: lanekeeper
    files: [lanekeeper.toml]
    # Under a fixed name, a change is reloaded by the running pods and restarts none.
    options: { disableNameSuffixHash: true }
