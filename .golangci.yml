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
      # One rule for each layer of docs/architecture.md keeps all those below it from
      # importing it. Tests and their helpers may look up.
      rules:
        below-call:
          files: ["**/internal/{cmdline,jq,podspec,spelling,telemetry,version,catalog}/**", "!$test", "!**/*test/**"]
          deny: [{pkg: github.com/toolcrib/toolcrib/internal/call}]
        below-provider:
          files: ["**/internal/{cmdline,jq,podspec,spelling,telemetry,version,catalog,call}/**", "!$test", "!**/*test/**"]
          deny: [{pkg: github.com/toolcrib/toolcrib/internal/provider}]
        below-tier:
          files: ["**/internal/{cmdline,jq,podspec,spelling,telemetry,version,catalog,call,provider}/**", "!$test", "!**/*test/**"]
          deny: [{pkg: github.com/toolcrib/toolcrib/internal/tier}]
        below-snapshot:
          files: ["**/internal/{cmdline,jq,podspec,spelling,telemetry,version,catalog,call,provider,tier}/**", "!$test", "!**/*test/**"]
          deny: [{pkg: github.com/toolcrib/toolcrib/internal/snapshot}]
        below-session:
          files: ["**/internal/{cmdline,jq,podspec,spelling,telemetry,version,catalog,call,provider,tier,snapshot}/**", "!$test", "!**/*test/**"]
          deny: [{pkg: github.com/toolcrib/toolcrib/internal/session}, {pkg: github.com/toolcrib/toolcrib/internal/identity}]
        below-selector:
          files: ["**/internal/{cmdline,jq,podspec,spelling,telemetry,version,catalog,call,provider,tier,snapshot,identity,session,listing}/**", "!$test", "!**/*test/**"]
          deny: [{pkg: github.com/toolcrib/toolcrib/internal/selector}]
        below-runner:
          files: ["**/internal/{cmdline,jq,podspec,spelling,telemetry,version,catalog,call,provider,tier,snapshot,identity,session,listing,selector}/**", "!$test", "!**/*test/**"]
          deny: [{pkg: github.com/toolcrib/toolcrib/internal/runner}]
        below-gateway:
          files: ["**/internal/{cmdline,jq,podspec,spelling,telemetry,version,catalog,call,provider,tier,snapshot,identity,session,listing,selector,runner}/**", "!$test", "!**/*test/**"]
          deny: [{pkg: github.com/toolcrib/toolcrib/internal/gateway}]
        below-api:
          files: ["**/internal/{cmdline,jq,podspec,spelling,telemetry,version,catalog,call,provider,tier,snapshot,identity,session,listing,selector,runner,gateway}/**", "!$test", "!**/*test/**"]
          deny: [{pkg: github.com/toolcrib/toolcrib/api}]
        below-compile:
          files: ["**/internal/{cmdline,jq,podspec,spelling,telemetry,version,catalog,call,provider,tier,snapshot,identity,session,listing,selector,runner,gateway}/**", "**/api/v1alpha1/**", "!$test", "!**/*test/**"]
          deny: [{pkg: github.com/toolcrib/toolcrib/internal/compile}]
        below-store:
          files: ["**/internal/{cmdline,jq,podspec,spelling,telemetry,version,catalog,call,provider,tier,snapshot,identity,session,listing,selector,runner,gateway,compile}/**", "**/api/v1alpha1/**", "!$test", "!**/*test/**"]
          deny: [{pkg: github.com/toolcrib/toolcrib/internal/store}]
        below-commands:
          files: ["**/internal/{cmdline,jq,podspec,spelling,telemetry,version,catalog,call,provider,tier,snapshot,identity,session,listing,selector,runner,gateway,compile,store}/**", "**/api/v1alpha1/**", "!$test", "!**/*test/**"]
          deny:
            - {pkg: github.com/toolcrib/toolcrib/internal/manifest}
            - {pkg: github.com/toolcrib/toolcrib/internal/lint}
            - {pkg: github.com/toolcrib/toolcrib/internal/importer}
            - {pkg: github.com/toolcrib/toolcrib/internal/diff}
            - {pkg: github.com/toolcrib/toolcrib/internal/eval}
            - {pkg: github.com/toolcrib/toolcrib/internal/usage}
            - {pkg: github.com/toolcrib/toolcrib/internal/report}
            - {pkg: github.com/toolcrib/toolcrib/internal/admin}
        below-controllers:
          files: ["**/internal/{cmdline,jq,podspec,spelling,telemetry,version,catalog,call,provider,tier,snapshot,identity,session,listing,selector,runner,gateway,compile,store,manifest,lint,importer,diff,eval,usage,report,admin}/**", "**/api/v1alpha1/**", "!$test", "!**/*test/**"]
          deny: [{pkg: github.com/toolcrib/toolcrib/controllers}]
        below-cli:
          files: ["**/internal/{cmdline,jq,podspec,spelling,telemetry,version,catalog,call,provider,tier,snapshot,identity,session,listing,selector,runner,gateway,compile,store,manifest,lint,importer,diff,eval,usage,report,admin}/**", "**/api/v1alpha1/**", "**/controllers/**", "!$test", "!**/*test/**"]
          deny: [{pkg: github.com/toolcrib/toolcrib/internal/cli}, {pkg: github.com/toolcrib/toolcrib/internal/ui}]
        ui:
          files: ["**/internal/ui/**", "!$test", "!**/*test/**"]
          deny: [{pkg: github.com/toolcrib/toolcrib/internal/cli}]
        below-rules:
          files: ["**/internal/{cmdline,jq,podspec,spelling,telemetry,version,catalog,call,provider,tier,snapshot,identity,session,listing,selector}/**", "**/internal/gateway/*.go", "**/internal/gateway/{mcp,remote}/**", "**/cmd/toolcrib-gateway/**", "!$test", "!**/*test/**"]
          deny:
            - {pkg: github.com/toolcrib/toolcrib/internal/rules, desc: the sidecar does not link CEL}
            - {pkg: github.com/google/cel-go, desc: the sidecar does not link CEL}
        rules:
          files: ["**/internal/rules/**", "!$test"]
          list-mode: strict
          allow: [$gostd, github.com/google/cel-go, github.com/toolcrib/toolcrib/internal/call, github.com/toolcrib/toolcrib/internal/catalog, github.com/toolcrib/toolcrib/internal/snapshot]
        small-programs:
          files: ["**/internal/{cmdline,jq,podspec,spelling,telemetry,version,catalog,call,provider,tier,snapshot,identity,session,listing,selector,runner,gateway}/**", "**/cmd/toolcrib-{gateway,runner}/**", "!$test", "!**/*test/**"]
          deny:
            - {pkg: k8s.io, desc: the sidecar and the runner stay small}
            - {pkg: sigs.k8s.io, desc: the sidecar and the runner stay small}
            - {pkg: github.com/toolcrib/toolcrib/internal/provider/tokens, desc: tokens are counted when a policy is compiled}
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/toolcrib/toolcrib]
