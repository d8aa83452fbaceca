version: "2"
run:
  build-tags: [e2e]
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - gocognit
    - gocritic
    - intrange
    - misspell
    - modernize
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
    - usetesting
  settings:
    gocognit:
      min-complexity: 30
    nolintlint:
      require-explanation: true
      require-specific: true
    errcheck:
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
    depguard:
      rules:
        # The sidecar and the runner stay small.
        no-kubernetes:
          files:
            - "**/internal/{gateway,runner,selector,snapshot,tier,provider,call,catalog}/**"
            - "**/cmd/toolcrib-{gateway,runner}/**"
          deny:
            - {pkg: k8s.io, desc: nothing from the gateway down imports Kubernetes}
            - {pkg: sigs.k8s.io, desc: nothing from the gateway down imports Kubernetes}
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/toolcrib/toolcrib]
