---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: tools.toolcrib.dev
spec:
  group: toolcrib.dev
  names:
    categories:
    - toolcrib
    kind: Tool
    listKind: ToolList
    plural: tools
    singular: tool
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - description: Tokens at Full
      jsonPath: .status.tokens.full
      name: Full
      type: integer
    - description: Tokens at Compact
      jsonPath: .status.tokens.compact
      name: Compact
      type: integer
    - description: Tokens as a Stub
      jsonPath: .status.tokens.stub
      name: Stub
      type: integer
    - jsonPath: .spec.priority
      name: Priority
      type: string
    - jsonPath: .spec.run.runner
      name: Runner
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Status
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          Tool registers one tool for LLM agents: what the model reads of it, and how
          it runs. Whoever can write a Tool can run commands on its namespace's runners.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: spec is the one source of the tool's metadata.
            properties:
              annotations:
                description: annotations are MCP's other hints.
                properties:
                  destructiveHint:
                    description: destructiveHint says that the tool may delete or
                      overwrite.
                    type: boolean
                  idempotentHint:
                    description: idempotentHint says that repeating a call changes
                      nothing more.
                    type: boolean
                  openWorldHint:
                    description: openWorldHint says that the tool reaches systems
                      outside its own.
                    type: boolean
                type: object
              arguments:
                description: arguments says how a call's arguments are completed and
                  checked.
                properties:
                  fixed:
                    description: |-
                      fixed maps parameters to values that every call gets. The model neither
                      sees these parameters nor can set them.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  validation:
                    description: |-
                      validation says what becomes of an argument that the schema does not name:
                      Strict refuses the call, and Lenient drops the argument with a note, or passes
                      it on to an MCP server. It
                      defaults to Lenient for a read-only tool, and to Strict otherwise.
                    enum:
                    - Strict
                    - Lenient
                    type: string
                type: object
              description:
                description: description tells the model what the tool does. Only
                  a builtin tool may leave it out.
                maxLength: 65536
                minLength: 1
                type: string
              examples:
                description: examples are queries for which discovery should find
                  the tool. The model never sees them.
                items:
                  maxLength: 512
                  type: string
                maxItems: 32
                type: array
                x-kubernetes-list-type: atomic
              foldInto:
                description: foldInto keeps the tool out of every view, in favour
                  of another. It stays callable.
                properties:
                  hint:
                    description: hint is added to that tool's description.
                    maxLength: 512
                    type: string
                  tool:
                    description: |-
                      tool is the one to use instead. If the policy has no such tool, the fold
                      is reported and ignored.
                    maxLength: 64
                    pattern: ^[A-Za-z_][A-Za-z0-9_-]{0,63}$
                    type: string
                required:
                - tool
                type: object
              group:
                description: |-
                  group names a family of tools. Discovery can be limited to a group, and a
                  tight budget hides a group's tools of one priority together.
                maxLength: 128
                type: string
              inputSchema:
                description: |-
                  inputSchema is the JSON Schema of the arguments, an object. Kubernetes sorts its keys, and can drop its nulls and round
                  integers past 2^53: use inputSchemaJSON to keep them.
                  With neither, the tool takes no arguments.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              inputSchemaJSON:
                description: inputSchemaJSON is inputSchema as JSON text, which keeps
                  key order and nulls.
                maxLength: 262144
                type: string
              keywords:
                description: keywords help discovery find the tool. The model never
                  sees them.
                items:
                  maxLength: 128
                  type: string
                maxItems: 64
                type: array
                x-kubernetes-list-type: atomic
              name:
                description: |-
                  name is what the model, tiers and folds call the tool. It defaults to
                  metadata.name. Of two Tools with one name in a policy, the older keeps it.
                maxLength: 64
                pattern: ^[A-Za-z_][A-Za-z0-9_-]{0,63}$
                type: string
              outputSchema:
                description: outputSchema is the JSON Schema of the tool's structured
                  result, shown to MCP clients.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              outputSchemaJSON:
                description: outputSchemaJSON is outputSchema as JSON text, which
                  keeps key order and nulls.
                maxLength: 262144
                type: string
              priority:
                default: Medium
                description: |-
                  priority decides the tool's level in the default tiers, and which tools
                  are shortened or hidden first when a budget is tight.
                enum:
                - Critical
                - High
                - Medium
                - Low
                type: string
              readOnly:
                description: |-
                  readOnly states that the tool changes nothing. It is the source of MCP's
                  readOnlyHint, admits the tool to read-only policies, allows caching, and
                  keeps its command from writing to the workspace. The Read, List and Search
                  builtins are always read-only, and so is a GET or HEAD without sideEffects.
                type: boolean
              run:
                description: |-
                  run says where and how the tool runs, with exactly one of command, script,
                  builtin, mcp and http. Without it, the agent implements the tool itself.
                properties:
                  builtin:
                    description: builtin is a tool that the runner implements itself,
                      with its own description and schema.
                    enum:
                    - Shell
                    - Start
                    - Job
                    - Read
                    - Write
                    - Edit
                    - List
                    - Search
                    type: string
                  cache:
                    description: cache reuses successful results until something else
                      runs in the workspace.
                    properties:
                      prefixes:
                        description: prefixes list the commands of a Shell tool that
                          only read, and can be cached.
                        items:
                          description: CachedPrefix caches some of a shell's commands.
                          properties:
                            prefix:
                              description: prefix is the first whole words of one
                                simple command, such as "git log".
                              maxLength: 256
                              minLength: 1
                              type: string
                            ttl:
                              description: ttl is how long a result is reused.
                              maxLength: 32
                              type: string
                              x-kubernetes-validations:
                              - message: write a positive duration with a unit, such
                                  as 30s or 10m
                                rule: self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$')
                                  && duration(self) > duration('0s')
                          required:
                          - prefix
                          - ttl
                          type: object
                        maxItems: 64
                        minItems: 1
                        type: array
                        x-kubernetes-list-type: atomic
                      ttl:
                        description: ttl is how long a result is reused. The tool
                          must be read-only.
                        maxLength: 32
                        type: string
                        x-kubernetes-validations:
                        - message: write a positive duration with a unit, such as
                            30s or 10m
                          rule: self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$')
                            && duration(self) > duration('0s')
                    type: object
                    x-kubernetes-validations:
                    - message: set ttl for a read-only tool, or prefixes for a shell
                      rule: has(self.ttl) != has(self.prefixes)
                  command:
                    description: |-
                      command is run with no shell. $(args.NAME) stands for an argument, and $$(
                      for a literal "$(". A value is always exactly one argument and never an
                      option, an array is spread, and an element whose argument is absent is
                      dropped. The first element is literal.
                    items:
                      maxLength: 16384
                      type: string
                    maxItems: 256
                    minItems: 1
                    type: array
                    x-kubernetes-list-type: atomic
                    x-kubernetes-validations:
                    - message: 'the first element of command is literal: name the
                        program there'
                      rule: size(self) == 0 || !self[0].contains('$(args.')
                  http:
                    description: http sends a request to the runner's REST API.
                    properties:
                      body:
                        description: body is any value. A string that is only $(args.NAME)
                          becomes that argument, with its type.
                        x-kubernetes-preserve-unknown-fields: true
                      contentType:
                        description: |-
                          contentType says how the body is written: as JSON, which is the default, as a
                          form, as multipart/form-data, or for any other type as text.
                        maxLength: 256
                        type: string
                      cookies:
                        additionalProperties:
                          type: string
                        description: cookies maps cookies to their values.
                        maxProperties: 64
                        type: object
                      headers:
                        additionalProperties:
                          type: string
                        description: headers maps headers to their values.
                        maxProperties: 64
                        type: object
                      method:
                        description: method defaults to GET. A tool with GET or HEAD
                          is read-only, unless it has sideEffects.
                        enum:
                        - GET
                        - HEAD
                        - POST
                        - PUT
                        - PATCH
                        - DELETE
                        - OPTIONS
                        type: string
                      omitDefaults:
                        description: |-
                          omitDefaults leaves the schema's defaults for the server to apply, so that an
                          update changes only what the model gave. path and contentType still get them.
                        type: boolean
                      path:
                        description: path is added to the runner's baseURL. An argument
                          stays within its segment.
                        maxLength: 2048
                        pattern: ^/
                        type: string
                      query:
                        description: query maps parameters to their values. An array
                          repeats its parameter, and an object is written as name[key].
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      sideEffects:
                        description: sideEffects says that a GET or a HEAD can change
                          something, so that the tool is not read-only.
                        type: boolean
                    required:
                    - path
                    type: object
                  jq:
                    description: |-
                      jq is a filter that trims each successful result of a command, a script, or
                      an mcp or http tool. The model gets only its output.
                    maxLength: 4096
                    minLength: 1
                    type: string
                  keepOutput:
                    anyOf:
                    - type: integer
                    - type: string
                    description: keepOutput is how many bytes of the output's head
                      and tail are kept. A runner's default is 64Ki.
                    minimum: 0
                    pattern: ^([0-9]{1,19}(\.[0-9]{0,9})?|\.[0-9]{1,9})([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?$
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'a small m means thousandths of a byte: write Mi, as
                        in 16Mi'
                      rule: type(self) == int || !self.endsWith('m')
                  killAfterOutput:
                    anyOf:
                    - type: integer
                    - type: string
                    description: killAfterOutput ends a command that has printed this
                      many bytes. A runner's default is 16Mi.
                    minimum: 0
                    pattern: ^([0-9]{1,19}(\.[0-9]{0,9})?|\.[0-9]{1,9})([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?$
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'a small m means thousandths of a byte: write Mi, as
                        in 16Mi'
                      rule: type(self) == int || !self.endsWith('m')
                  mcp:
                    description: mcp passes the call to the runner's MCP server.
                    properties:
                      tool:
                        description: tool is the server's own name for it.
                        maxLength: 256
                        minLength: 1
                        type: string
                    required:
                    - tool
                    type: object
                  runner:
                    description: runner names the ToolRunner, in this namespace, that
                      runs the tool.
                    maxLength: 40
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                    type: string
                  script:
                    description: script is run by sh. Each argument arrives as $ARG_<NAME>,
                      in upper case.
                    maxLength: 65536
                    minLength: 1
                    type: string
                  stdin:
                    description: |-
                      stdin is the standard input, with $(args.NAME) as in command. Without it,
                      the standard input is empty.
                    maxLength: 65536
                    type: string
                  successExitCodes:
                    description: successExitCodes are the exit codes that count as
                      success. It defaults to [0].
                    items:
                      format: int32
                      maximum: 255
                      minimum: 0
                      type: integer
                    maxItems: 32
                    type: array
                    x-kubernetes-list-type: set
                  timeout:
                    description: timeout ends the call and every process that it started.
                      A runner's default is 60s.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: write a positive duration with a unit, such as 30s
                        or 10m
                      rule: self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && duration(self)
                        > duration('0s')
                required:
                - runner
                type: object
                x-kubernetes-validations:
                - message: set exactly one of command, script, builtin, mcp and http
                  rule: '(has(self.command) ? 1 : 0) + (has(self.script) ? 1 : 0)
                    + (has(self.builtin) ? 1 : 0) + (has(self.mcp) ? 1 : 0) + (has(self.http)
                    ? 1 : 0) == 1'
                - message: stdin needs a command or a script
                  rule: '!has(self.stdin) || has(self.command) || has(self.script)'
                - message: 'cache.prefixes is for the Shell builtin: use cache.ttl'
                  rule: '!has(self.cache) || !has(self.cache.prefixes) || (has(self.builtin)
                    && self.builtin == ''Shell'')'
              summary:
                description: |-
                  summary is the description at the Compact and Stub levels. Without it,
                  the description is cut at a sentence or a word.
                maxLength: 512
                type: string
              title:
                description: title is a name for people, shown by MCP clients.
                maxLength: 256
                type: string
            type: object
            x-kubernetes-validations:
            - message: 'set description: only a builtin tool has one of its own'
              rule: has(self.description) || (has(self.run) && has(self.run.builtin))
            - message: set inputSchema or inputSchemaJSON, not both
              rule: '!(has(self.inputSchema) && has(self.inputSchemaJSON))'
            - message: set outputSchema or outputSchemaJSON, not both
              rule: '!(has(self.outputSchema) && has(self.outputSchemaJSON))'
            - message: 'remove the input schema: a builtin tool has its own'
              rule: '!has(self.run) || !has(self.run.builtin) || !(has(self.inputSchema)
                || has(self.inputSchemaJSON))'
          status:
            default:
              observedGeneration: -1
            description: status says whether the tool is usable, and what it costs.
            properties:
              conditions:
                description: conditions always include Ready, whose message says what
                  to fix when it is false.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                maxItems: 16
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              observedGeneration:
                description: |-
                  observedGeneration is the generation of the spec that this status describes.
                  It is -1 until the operator has seen the resource, which kstatus would otherwise take for ready.
                format: int64
                type: integer
              tokens:
                description: |-
                  tokens is the tool's cost at each level, for an unknown model. `toolcrib
                  explain` gives the cost for a particular one.
                properties:
                  compact:
                    description: compact is the cost with shortened prose.
                    format: int32
                    maximum: 2147483647
                    minimum: -2147483648
                    type: integer
                  full:
                    description: full is the cost of the definition as written.
                    format: int32
                    maximum: 2147483647
                    minimum: -2147483648
                    type: integer
                  stub:
                    description: stub is the cost with one sentence and no parameter
                      prose.
                    format: int32
                    maximum: 2147483647
                    minimum: -2147483648
                    type: integer
                required:
                - compact
                - full
                - stub
                type: object
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: 'metadata.name is not a name that providers accept: set spec.name
            to at most 64 letters, digits, _ or -, starting with a letter or _'
          rule: has(self.spec.name) || self.metadata.name.matches('^[A-Za-z_][A-Za-z0-9_-]{0,63}$')
    served: true
    storage: true
    subresources:
      status: {}
