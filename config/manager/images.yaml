# The operator gives its image to gateways and runners, and learns it from this annotation.
images:
- kind: Deployment
  path: spec/template/metadata/annotations/toolcrib.dev\/image
