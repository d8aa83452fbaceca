# Lets the operator read embedding services' keys. Allow their hosts with its --embedding-hosts flag.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
- rbac.yaml
