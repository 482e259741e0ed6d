# Sites on their own machines, behind a Flower SuperLink. See docs/coordinator.md.
runtime:
  kind: deployed
  superlink: 127.0.0.1:8000
  root_certificates: certificates/ca.crt
images:
  threads: 0
