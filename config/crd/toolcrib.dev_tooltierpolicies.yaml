---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: tooltierpolicies.toolcrib.dev
spec:
  group: toolcrib.dev
  names:
    categories:
    - toolcrib
    kind: ToolTierPolicy
    listKind: ToolTierPolicyList
    plural: tooltierpolicies
    shortNames:
    - ttp
    singular: tooltierpolicy
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.revision
      name: Revision
      type: integer
    - jsonPath: .status.tools
      name: Tools
      type: integer
    - jsonPath: .spec.pinnedRevision
      name: Pinned
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.digest
      name: Digest
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Status
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          ToolTierPolicy grants a set of Tools to the pods labelled
          toolcrib.dev/policy=<its name>, and says how much of each a model is shown.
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
            description: spec selects the tools and sets the tiers.
            properties:
              allowedNamespaces:
                description: allowedNamespaces picks, by their labels, the other namespaces
                  whose pods may use the policy. {} picks them all.
                properties:
                  matchExpressions:
                    description: matchExpressions is a list of label selector requirements.
                      The requirements are ANDed.
                    items:
                      description: |-
                        A label selector requirement is a selector that contains values, a key, and an operator that
                        relates the key and values.
                      properties:
                        key:
                          description: key is the label key that the selector applies
                            to.
                          maxLength: 317
                          type: string
                        operator:
                          description: |-
                            operator represents a key's relationship to a set of values.
                            Valid operators are In, NotIn, Exists and DoesNotExist.
                          type: string
                        values:
                          description: |-
                            values is an array of string values. If the operator is In or NotIn,
                            the values array must be non-empty. If the operator is Exists or DoesNotExist,
                            the values array must be empty. This array is replaced during a strategic
                            merge patch.
                          items:
                            maxLength: 63
                            type: string
                          maxItems: 256
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - key
                      - operator
                      type: object
                    maxItems: 32
                    type: array
                    x-kubernetes-list-type: atomic
                  matchLabels:
                    additionalProperties:
                      maxLength: 63
                      type: string
                    description: |-
                      matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                      map is equivalent to an element of matchExpressions, whose key field is "key", the
                      operator is "In", and the values array contains only "value". The requirements are ANDed.
                    maxProperties: 32
                    type: object
                type: object
                x-kubernetes-map-type: atomic
                x-kubernetes-validations:
                - message: write the operator In or NotIn with values, or Exists or
                    DoesNotExist without
                  rule: '!has(self.matchExpressions) || self.matchExpressions.all(e,
                    e.operator in (has(e.values) && size(e.values) > 0 ? [''In'',
                    ''NotIn''] : [''Exists'', ''DoesNotExist'']))'
                - message: 'write matchLabels as a namespace''s labels are written:
                    a key such as team or example.com/team, and a value of at most
                    63 letters, digits, dashes, dots and underscores'
                  rule: '!has(self.matchLabels) || self.matchLabels.all(k, k.matches(''^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'')
                    && self.matchLabels[k].matches(''^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$''))'
                - message: write the key and values of matchExpressions as a namespace's
                    labels are written, with one value for each item of the list
                  rule: '!has(self.matchExpressions) || self.matchExpressions.all(e,
                    e.key.matches(''^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'')
                    && (!has(e.values) || e.values.all(v, v.matches(''^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$''))))'
                - message: write at most 253 characters before the slash of a label's
                    key
                  rule: (!has(self.matchLabels) || self.matchLabels.all(k, k.indexOf('/')
                    <= 253)) && (!has(self.matchExpressions) || self.matchExpressions.all(e,
                    e.key.indexOf('/') <= 253))
              approvals:
                description: approvals configure the rules whose action is Ask.
                properties:
                  expires:
                    description: expires is how long after the first call an approval
                      can be decided and used. It defaults to 1h.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: write a duration from 1m to 168h, such as 1h
                      rule: self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && duration(self)
                        >= duration('1m') && duration(self) <= duration('168h')
                  notify:
                    description: notify names a webhook that is told of each new approval.
                    properties:
                      secretKeyRef:
                        description: secretKeyRef holds the URL. The Secret needs
                          the label toolcrib.dev/provider-key.
                        properties:
                          key:
                            description: key is the key within the Secret.
                            maxLength: 253
                            minLength: 1
                            type: string
                          name:
                            description: name is the Secret's name.
                            maxLength: 253
                            minLength: 1
                            type: string
                        required:
                        - key
                        - name
                        type: object
                      url:
                        description: url can be read by whoever can read the policy.
                        maxLength: 2048
                        pattern: ^https?://[^\s]+$
                        type: string
                    type: object
                    x-kubernetes-validations:
                    - message: set url, or secretKeyRef for a URL that is a secret
                      rule: has(self.url) != has(self.secretKeyRef)
                  wait:
                    description: wait is how long a call waits for a decision before
                      it answers pendingApproval. It defaults to 45s.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: write a duration from 0s to 10m, such as 45s
                      rule: self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && duration(self)
                        >= duration('0s') && duration(self) <= duration('10m')
                type: object
              audit:
                description: audit configures the runners' audit log.
                properties:
                  arguments:
                    description: arguments adds each call's arguments to its line.
                    type: boolean
                  redact:
                    description: |-
                      redact adds to the usual names of credentials. It names arguments, at any depth and in any case,
                      whose values are left out of the log and of notifications.
                    items:
                      maxLength: 128
                      type: string
                    maxItems: 64
                    type: array
                    x-kubernetes-list-type: set
                type: object
              budgetPercent:
                default: 25
                description: budgetPercent is the share of a model's context window
                  that tool definitions may take.
                format: int32
                maximum: 100
                minimum: 1
                type: integer
              defaultContextWindow:
                default: 8192
                description: defaultContextWindow is the window of a model for which
                  nobody stated one.
                format: int32
                maximum: 2147483647
                minimum: 256
                type: integer
              discovery:
                description: discovery adds models to the built-in keyword ranking.
                properties:
                  decisionModel:
                    description: decisionModel scores the best candidates, and keeps
                      those that it finds relevant.
                    properties:
                      api:
                        default: Rerank
                        description: |-
                          api is the endpoint's wire form: Rerank for Cohere, Jina, vLLM and
                          llama.cpp, TEI for text-embeddings-inference, or JEV.
                        enum:
                        - Rerank
                        - TEI
                        - JEV
                        type: string
                      apiKey:
                        description: |-
                          apiKey is sent as a bearer key. The operator, which embeds the tools, reads
                          only a Secret with the label toolcrib.dev/provider-key. In a pod, only the
                          gateway can read it, and a change of this field applies to pods made after it.
                        properties:
                          key:
                            description: key is the key within the Secret.
                            maxLength: 253
                            minLength: 1
                            type: string
                          name:
                            description: name is the Secret's name.
                            maxLength: 253
                            minLength: 1
                            type: string
                        required:
                        - key
                        - name
                        type: object
                      candidates:
                        description: candidates is how many of the best-ranked tools
                          are scored. It defaults to 32.
                        format: int32
                        maximum: 128
                        minimum: 1
                        type: integer
                      model:
                        description: model is sent with each request.
                        maxLength: 253
                        type: string
                      scores:
                        description: |-
                          scores says what the server returns. It defaults to Probabilities, and a
                          score outside 0 to 1 is then an error.
                        enum:
                        - Probabilities
                        - Logits
                        type: string
                      thresholdPercent:
                        description: |-
                          thresholdPercent is the lowest probability that is kept. It defaults to 50
                          for JEV, and to 0 for rerankers, whose scores are not calibrated.
                        format: int32
                        maximum: 100
                        minimum: 0
                        type: integer
                      timeout:
                        description: timeout bounds one query's request. It defaults
                          to 5s.
                        maxLength: 32
                        type: string
                        x-kubernetes-validations:
                        - message: write a positive duration with a unit, such as
                            30s or 10m
                          rule: self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$')
                            && duration(self) > duration('0s')
                      url:
                        description: |-
                          url is the whole address of the endpoint, such as http://tei.ml.svc/v1/embeddings.
                          Embeddings without one use the server that the chart's embeddings.server.enabled runs.
                        maxLength: 2048
                        type: string
                        x-kubernetes-validations:
                        - message: 'write an http or https URL with no user or password:
                            put a key in apiKey'
                          rule: self.matches('^https?://[^/@]+(/.*)?$')
                    type: object
                    x-kubernetes-validations:
                    - message: give the decision model's url
                      rule: has(self.url)
                  embeddings:
                    description: embeddings fuses an embedding model's ranking with
                      the keywords'.
                    properties:
                      api:
                        default: OpenAI
                        description: 'api is the endpoint''s wire form: OpenAI for
                          /v1/embeddings, Ollama for /api/embed.'
                        enum:
                        - OpenAI
                        - Ollama
                        type: string
                      apiKey:
                        description: |-
                          apiKey is sent as a bearer key. The operator, which embeds the tools, reads
                          only a Secret with the label toolcrib.dev/provider-key. In a pod, only the
                          gateway can read it, and a change of this field applies to pods made after it.
                        properties:
                          key:
                            description: key is the key within the Secret.
                            maxLength: 253
                            minLength: 1
                            type: string
                          name:
                            description: name is the Secret's name.
                            maxLength: 253
                            minLength: 1
                            type: string
                        required:
                        - key
                        - name
                        type: object
                      batchSize:
                        description: batchSize is the most texts in one request. It
                          defaults to 32.
                        format: int32
                        maximum: 2048
                        minimum: 1
                        type: integer
                      dimensions:
                        description: dimensions asks a model that supports it for
                          shorter vectors.
                        format: int32
                        maximum: 4096
                        minimum: 8
                        type: integer
                      documentPrefix:
                        description: 'documentPrefix goes before each tool''s text,
                          such as "passage: ".'
                        maxLength: 256
                        type: string
                      model:
                        description: model is sent with each request.
                        maxLength: 253
                        type: string
                      queryPrefix:
                        description: 'queryPrefix goes before each query, for models
                          that expect one, such as "query: ".'
                        maxLength: 256
                        type: string
                      timeout:
                        description: timeout bounds one query's request. It defaults
                          to 5s.
                        maxLength: 32
                        type: string
                        x-kubernetes-validations:
                        - message: write a positive duration with a unit, such as
                            30s or 10m
                          rule: self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$')
                            && duration(self) > duration('0s')
                      url:
                        description: |-
                          url is the whole address of the endpoint, such as http://tei.ml.svc/v1/embeddings.
                          Embeddings without one use the server that the chart's embeddings.server.enabled runs.
                        maxLength: 2048
                        type: string
                        x-kubernetes-validations:
                        - message: 'write an http or https URL with no user or password:
                            put a key in apiKey'
                          rule: self.matches('^https?://[^/@]+(/.*)?$')
                    type: object
                    x-kubernetes-validations:
                    - message: give a url, or leave out model, apiKey, api and dimensions
                        to use the chart's embeddings server
                      rule: has(self.url) || !has(self.model) && !has(self.apiKey)
                        && !has(self.dimensions) && (!has(self.api) || self.api ==
                        'OpenAI')
                  onError:
                    default: Keyword
                    description: |-
                      onError says what a failing service leads to: Keyword answers from
                      keywords and marks the answer degraded, and Fail returns an error.
                    enum:
                    - Keyword
                    - Fail
                    type: string
                  usageBoost:
                    description: usageBoost slightly favours the tools that a pod
                      has used with success. It defaults to true.
                    type: boolean
                type: object
              gateway:
                description: gateway configures the sidecar, for the pods that are
                  made from now on, and any shared gateway.
                properties:
                  enabled:
                    description: enabled defaults to true. Without the gateway, pods
                      get the files only.
                    type: boolean
                  resources:
                    description: resources replaces the sidecar's requests and limits.
                    properties:
                      claims:
                        description: |-
                          Claims lists the names of resources, defined in spec.resourceClaims,
                          that are used by this container.

                          This field depends on the
                          DynamicResourceAllocation feature gate.

                          This field is immutable. It can only be set for containers.
                        items:
                          description: ResourceClaim references one entry in PodSpec.ResourceClaims.
                          properties:
                            name:
                              description: |-
                                Name must match the name of one entry in pod.spec.resourceClaims of
                                the Pod where this field is used. It makes that resource available
                                inside a container.
                              type: string
                            request:
                              description: |-
                                Request is the name chosen for a request in the referenced claim.
                                If empty, everything from the claim is made available, otherwise
                                only the result of this request.
                              type: string
                          required:
                          - name
                          type: object
                        type: array
                        x-kubernetes-list-map-keys:
                        - name
                        x-kubernetes-list-type: map
                      limits:
                        additionalProperties:
                          anyOf:
                          - type: integer
                          - type: string
                          minimum: 0
                          pattern: ^([0-9]{1,19}(\.[0-9]{0,9})?|\.[0-9]{1,9})([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?$
                          x-kubernetes-int-or-string: true
                        description: |-
                          Limits describes the maximum amount of compute resources allowed.
                          More info: https://kubernetes.io/docs/concepts/configuration/manage-resources-containers/
                        type: object
                      requests:
                        additionalProperties:
                          anyOf:
                          - type: integer
                          - type: string
                          minimum: 0
                          pattern: ^([0-9]{1,19}(\.[0-9]{0,9})?|\.[0-9]{1,9})([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?$
                          x-kubernetes-int-or-string: true
                        description: |-
                          Requests describes the minimum amount of compute resources required.
                          If Requests is omitted for a container, it defaults to Limits if that is explicitly specified,
                          otherwise to an implementation-defined value. Requests cannot exceed Limits.
                          More info: https://kubernetes.io/docs/concepts/configuration/manage-resources-containers/
                        type: object
                    type: object
                  shared:
                    description: shared also runs the gateway as a Deployment, for
                      clients outside the cluster. It needs users.
                    properties:
                      replicas:
                        default: 2
                        description: replicas is the number of its pods. Between edits
                          of this, an autoscaler may set the Deployment's.
                        format: int32
                        maximum: 2147483647
                        minimum: 0
                        type: integer
                      resources:
                        description: resources replaces each pod's requests and limits.
                        properties:
                          claims:
                            description: |-
                              Claims lists the names of resources, defined in spec.resourceClaims,
                              that are used by this container.

                              This field depends on the
                              DynamicResourceAllocation feature gate.

                              This field is immutable. It can only be set for containers.
                            items:
                              description: ResourceClaim references one entry in PodSpec.ResourceClaims.
                              properties:
                                name:
                                  description: |-
                                    Name must match the name of one entry in pod.spec.resourceClaims of
                                    the Pod where this field is used. It makes that resource available
                                    inside a container.
                                  type: string
                                request:
                                  description: |-
                                    Request is the name chosen for a request in the referenced claim.
                                    If empty, everything from the claim is made available, otherwise
                                    only the result of this request.
                                  type: string
                              required:
                              - name
                              type: object
                            type: array
                            x-kubernetes-list-map-keys:
                            - name
                            x-kubernetes-list-type: map
                          limits:
                            additionalProperties:
                              anyOf:
                              - type: integer
                              - type: string
                              minimum: 0
                              pattern: ^([0-9]{1,19}(\.[0-9]{0,9})?|\.[0-9]{1,9})([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?$
                              x-kubernetes-int-or-string: true
                            description: |-
                              Limits describes the maximum amount of compute resources allowed.
                              More info: https://kubernetes.io/docs/concepts/configuration/manage-resources-containers/
                            type: object
                          requests:
                            additionalProperties:
                              anyOf:
                              - type: integer
                              - type: string
                              minimum: 0
                              pattern: ^([0-9]{1,19}(\.[0-9]{0,9})?|\.[0-9]{1,9})([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?$
                              x-kubernetes-int-or-string: true
                            description: |-
                              Requests describes the minimum amount of compute resources required.
                              If Requests is omitted for a container, it defaults to Limits if that is explicitly specified,
                              otherwise to an implementation-defined value. Requests cannot exceed Limits.
                              More info: https://kubernetes.io/docs/concepts/configuration/manage-resources-containers/
                            type: object
                        type: object
                      scopes:
                        description: scopes are those that clients are told to ask
                          the provider for.
                        items:
                          maxLength: 512
                          pattern: ^[!#-\[\]-~]+$
                          type: string
                        maxItems: 32
                        type: array
                        x-kubernetes-list-type: atomic
                      url:
                        description: url is where clients reach it, through your Ingress
                          or HTTPRoute. It has no path, and they connect to URL/mcp.
                        maxLength: 300
                        type: string
                        x-kubernetes-validations:
                        - message: write a URL in lower case with no path, such as
                            https://tools.example.com
                          rule: self.matches('^https?://([a-z0-9.-]+|[[][0-9a-f:]+[]])(:[0-9]+)?/?$')
                    required:
                    - url
                    type: object
                type: object
              maxTools:
                description: |-
                  maxTools limits how many tools are advertised, the gateway's own included.
                  The provider's limit applies in any case.
                format: int32
                maximum: 2147483647
                minimum: 1
                type: integer
              models:
                description: models add to or override the built-in table. Each gets
                  a view, whether or not a pod asks for it.
                items:
                  description: Model states what the built-in table does not know
                    of a model.
                  properties:
                    contextWindow:
                      description: contextWindow is the window, in tokens, with which
                        the model is really served.
                      format: int32
                      maximum: 2147483647
                      minimum: 256
                      type: integer
                    format:
                      description: format is the shape of tools.json. It defaults
                        to the model's provider's, or else to openai.
                      enum:
                      - openai
                      - openai-responses
                      - azure
                      - anthropic
                      - gemini
                      - bedrock
                      - ollama
                      - mcp
                      type: string
                    name:
                      description: name is what pods write in their toolcrib.dev/model
                        annotation.
                      maxLength: 253
                      minLength: 1
                      type: string
                  required:
                  - name
                  type: object
                maxItems: 32
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              pinnedRevision:
                description: |-
                  pinnedRevision pins the policy to an old revision, commands included: a
                  number in quotes, such as "7", or a digest. A tool is still offered only
                  while its Tool exists and is selected.
                maxLength: 71
                type: string
                x-kubernetes-validations:
                - message: 'write a revision''s number in quotes, or sha256: and at
                    least 12 digits of its digest'
                  rule: self.matches('^([1-9][0-9]{0,17}|sha256:[0-9a-f]{12,64})$')
              rateLimits:
                description: rateLimits bound how often tools run, across all pods.
                  A call must be within all that cover it.
                items:
                  description: RateLimit bounds the calls of some tools, counted together.
                  properties:
                    by:
                      default: Policy
                      description: |-
                        by says who has a count of their own: each Session, each User (or for a call
                        with none, the agent's service account), or the whole Policy.
                      enum:
                      - Session
                      - User
                      - Policy
                      type: string
                    calls:
                      description: calls is the most that may start in any period
                        of the length per.
                      format: int32
                      maximum: 2147483647
                      minimum: 1
                      type: integer
                    per:
                      description: per is that period.
                      maxLength: 32
                      type: string
                      x-kubernetes-validations:
                      - message: write a duration from 1s to 744h, such as 1m
                        rule: self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') &&
                          duration(self) >= duration('1s') && duration(self) <= duration('744h')
                    tools:
                      description: tools are the names of the tools that count, in
                        which * stands for any characters. Without them, all do.
                      items:
                        description: ToolPattern is a tool's name, in which * stands
                          for any characters.
                        maxLength: 64
                        pattern: ^[A-Za-z0-9_*-]+$
                        type: string
                      maxItems: 32
                      minItems: 1
                      type: array
                      x-kubernetes-list-type: set
                  required:
                  - calls
                  - per
                  type: object
                maxItems: 16
                type: array
                x-kubernetes-list-type: atomic
              readOnly:
                description: readOnly grants only the read-only tools among those
                  selected.
                type: boolean
              reservedTokens:
                description: reservedTokens is taken off the budget, for tool guidance
                  in the system prompt.
                format: int32
                maximum: 2147483647
                minimum: 0
                type: integer
              revisionHistoryLimit:
                default: 20
                description: revisionHistoryLimit is how many revisions are kept.
                  A pinned one is kept besides.
                format: int32
                maximum: 100
                minimum: 1
                type: integer
              rules:
                description: |-
                  rules decide each call by its arguments. The first that matches decides, and with
                  none the call runs. They apply as they are now, even under a pin.
                items:
                  description: Rule decides the calls that it matches.
                  properties:
                    action:
                      description: action is Allow, Deny, or Ask, which waits for
                        a person's approval.
                      enum:
                      - Allow
                      - Deny
                      - Ask
                      type: string
                    message:
                      description: message tells the model why a call is denied, or
                        an approver why they are asked.
                      maxLength: 512
                      type: string
                    name:
                      description: name is shown to the model, to approvers and in
                        the audit log.
                      maxLength: 63
                      pattern: ^[A-Za-z0-9][A-Za-z0-9_.-]*$
                      type: string
                    tools:
                      description: tools are the names of the tools that the rule
                        covers, in which * stands for any characters. Without them,
                        it covers all.
                      items:
                        description: ToolPattern is a tool's name, in which * stands
                          for any characters.
                        maxLength: 64
                        pattern: ^[A-Za-z0-9_*-]+$
                        type: string
                      maxItems: 32
                      minItems: 1
                      type: array
                      x-kubernetes-list-type: set
                    when:
                      description: |-
                        when is a CEL condition over args, tool and caller. Without it, the rule
                        matches every call of its tools. A condition that fails denies the call.
                      maxLength: 2048
                      type: string
                  required:
                  - action
                  - name
                  type: object
                maxItems: 64
                type: array
                x-kubernetes-list-type: atomic
              selector:
                description: selector picks the Tools, in this namespace, by their
                  labels. {} picks them all.
                properties:
                  matchExpressions:
                    description: matchExpressions is a list of label selector requirements.
                      The requirements are ANDed.
                    items:
                      description: |-
                        A label selector requirement is a selector that contains values, a key, and an operator that
                        relates the key and values.
                      properties:
                        key:
                          description: key is the label key that the selector applies
                            to.
                          maxLength: 317
                          type: string
                        operator:
                          description: |-
                            operator represents a key's relationship to a set of values.
                            Valid operators are In, NotIn, Exists and DoesNotExist.
                          type: string
                        values:
                          description: |-
                            values is an array of string values. If the operator is In or NotIn,
                            the values array must be non-empty. If the operator is Exists or DoesNotExist,
                            the values array must be empty. This array is replaced during a strategic
                            merge patch.
                          items:
                            maxLength: 63
                            type: string
                          maxItems: 256
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - key
                      - operator
                      type: object
                    maxItems: 32
                    type: array
                    x-kubernetes-list-type: atomic
                  matchLabels:
                    additionalProperties:
                      maxLength: 63
                      type: string
                    description: |-
                      matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                      map is equivalent to an element of matchExpressions, whose key field is "key", the
                      operator is "In", and the values array contains only "value". The requirements are ANDed.
                    maxProperties: 32
                    type: object
                type: object
                x-kubernetes-map-type: atomic
                x-kubernetes-validations:
                - message: write the operator In or NotIn with values, or Exists or
                    DoesNotExist without
                  rule: '!has(self.matchExpressions) || self.matchExpressions.all(e,
                    e.operator in (has(e.values) && size(e.values) > 0 ? [''In'',
                    ''NotIn''] : [''Exists'', ''DoesNotExist'']))'
                - message: 'write matchLabels as a Tool''s labels are written: a key
                    such as team or example.com/team, and a value of at most 63 letters,
                    digits, dashes, dots and underscores'
                  rule: '!has(self.matchLabels) || self.matchLabels.all(k, k.matches(''^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'')
                    && self.matchLabels[k].matches(''^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$''))'
                - message: write the key and values of matchExpressions as a Tool's
                    labels are written, with one value for each item of the list
                  rule: '!has(self.matchExpressions) || self.matchExpressions.all(e,
                    e.key.matches(''^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'')
                    && (!has(e.values) || e.values.all(v, v.matches(''^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$''))))'
                - message: write at most 253 characters before the slash of a label's
                    key
                  rule: (!has(self.matchLabels) || self.matchLabels.all(k, k.indexOf('/')
                    <= 253)) && (!has(self.matchExpressions) || self.matchExpressions.all(e,
                    e.key.indexOf('/') <= 253))
              serviceAccountNames:
                description: |-
                  serviceAccountNames limits calls to pods that run under these accounts.
                  One of another namespace is written NAMESPACE/NAME. Without it, any pod of
                  this namespace or of an allowed one may call.
                items:
                  maxLength: 317
                  type: string
                maxItems: 64
                type: array
                x-kubernetes-list-type: set
              tiers:
                description: |-
                  tiers give each tool's level by context window. A model gets the tier with
                  the highest minContextWindow that it reaches, or else the lowest. Without
                  tiers, levels follow priorities in three tiers: edge, standard (from
                  16,384) and large (from 128,000).
                items:
                  description: Tier gives the tools' levels for a range of context
                    windows.
                  properties:
                    compact:
                      description: compact names the tools shown with shortened prose.
                      items:
                        description: ToolName is what the model, tiers and folds call
                          a tool. Every provider accepts such a name.
                        maxLength: 64
                        pattern: ^[A-Za-z_][A-Za-z0-9_-]{0,63}$
                        type: string
                      maxItems: 128
                      type: array
                      x-kubernetes-list-type: set
                    full:
                      description: |-
                        full names the tools shown with their whole definition. A name that
                        matches no Tool is reported in status and otherwise ignored.
                      items:
                        description: ToolName is what the model, tiers and folds call
                          a tool. Every provider accepts such a name.
                        maxLength: 64
                        pattern: ^[A-Za-z_][A-Za-z0-9_-]{0,63}$
                        type: string
                      maxItems: 128
                      type: array
                      x-kubernetes-list-type: set
                    minContextWindow:
                      default: 0
                      description: minContextWindow is the smallest window, in tokens,
                        that gets this tier.
                      format: int32
                      maximum: 2147483647
                      minimum: 0
                      type: integer
                    name:
                      description: name is shown in manifests and by `toolcrib explain`.
                      maxLength: 40
                      minLength: 1
                      type: string
                    others:
                      default: Stub
                      description: |-
                        others is the level of every other tool. A Listed tool is only named, in discover_tools' description.
                        Listed and Hidden tools stay reachable through discovery.
                        ByPriority gives each the level that it has in the default tier for minContextWindow.
                      enum:
                      - Full
                      - Compact
                      - Stub
                      - Listed
                      - Hidden
                      - ByPriority
                      type: string
                  required:
                  - name
                  type: object
                  x-kubernetes-validations:
                  - message: list a tool under full or compact, not both
                    rule: '!has(self.full) || !has(self.compact) || !self.full.exists(t,
                      t in self.compact)'
                maxItems: 16
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
                x-kubernetes-validations:
                - message: give each tier its own minContextWindow
                  rule: self.all(a, self.exists_one(b, a.minContextWindow == b.minContextWindow))
              users:
                description: users lets a call be made for a person, whose token the
                  agent passes on.
                properties:
                  audience:
                    description: audience must be among a token's audiences.
                    maxLength: 2048
                    minLength: 1
                    type: string
                  caBundle:
                    description: caBundle is the PEM of authorities that are trusted
                      besides the public ones.
                    maxLength: 65536
                    type: string
                  groups:
                    description: groups admits only the members of any of these. Without
                      it, every user of the provider is admitted.
                    items:
                      maxLength: 256
                      type: string
                    maxItems: 64
                    minItems: 1
                    type: array
                    x-kubernetes-list-type: set
                  groupsClaim:
                    description: groupsClaim lists a user's groups. It defaults to
                      groups, and may be a path, such as realm_access.roles.
                    maxLength: 256
                    type: string
                  issuer:
                    description: |-
                      issuer is the provider's URL, exactly as its tokens give it. The operator
                      fetches its keys, so the operator's installer must allow its host.
                    maxLength: 2048
                    type: string
                    x-kubernetes-validations:
                    - message: write an http or https URL with no user, password or
                        query
                      rule: self.matches('^https?://[^/@?# ]+(/[^?# ]*)?$')
                  keysURL:
                    description: keysURL is the provider's JWK set. It defaults to
                      the one in the issuer's discovery document.
                    maxLength: 2048
                    type: string
                    x-kubernetes-validations:
                    - message: write an http or https URL with no user or password
                      rule: self.matches('^https?://[^/@]+(/.*)?$')
                  maxSessions:
                    description: |-
                      maxSessions is how many sessions with a pod one user may have on each runner.
                      It defaults to a quarter of the runner's workspace.maxSessions.
                    format: int32
                    maximum: 2147483647
                    minimum: 1
                    type: integer
                  required:
                    description: required refuses a call that is made for no user.
                    type: boolean
                  usernameClaim:
                    description: |-
                      usernameClaim names a user in rules, logs and commands. It defaults to sub.
                      Choose only a claim that users cannot set for themselves.
                    maxLength: 256
                    type: string
                required:
                - audience
                - issuer
                type: object
            required:
            - selector
            type: object
            x-kubernetes-validations:
            - message: gateway.shared needs users, or anyone who reached it could
                run tools
              rule: '!has(self.gateway) || !has(self.gateway.shared) || has(self.users)'
          status:
            default:
              observedGeneration: -1
            description: status names the revision being served, and its views.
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
              digest:
                description: digest identifies that revision's content, the same from
                  files and from a cluster.
                maxLength: 71
                type: string
              latestRevision:
                description: latestRevision differs from revision while the policy
                  is pinned.
                format: int64
                type: integer
              observedGeneration:
                description: |-
                  observedGeneration is the generation of the spec that this status describes.
                  It is -1 until the operator has seen the resource, which kstatus would otherwise take for ready.
                format: int64
                type: integer
              revision:
                description: revision is the number of the revision being served.
                format: int64
                type: integer
              tools:
                description: tools is how many tools are granted.
                format: int32
                maximum: 2147483647
                minimum: -2147483648
                type: integer
              userKeys:
                description: userKeys verify users' tokens, even while their provider
                  is down.
                properties:
                  issuer:
                    description: issuer is the provider whose keys they are.
                    maxLength: 2048
                    type: string
                  keys:
                    description: keys is a JWK set.
                    maxLength: 65536
                    type: string
                required:
                - issuer
                - keys
                type: object
              views:
                description: views are those of spec.models and of running pods.
                items:
                  description: ViewStatus is what one model gets.
                  properties:
                    advertised:
                      description: advertised is how many tools are in tools.json.
                      format: int32
                      maximum: 2147483647
                      minimum: -2147483648
                      type: integer
                    budget:
                      description: budget is the most tokens that the view may cost.
                      format: int32
                      maximum: 2147483647
                      minimum: -2147483648
                      type: integer
                    configMap:
                      description: configMap holds the view's tools.json and manifest.json,
                        and can be mounted by hand.
                      maxLength: 253
                      type: string
                    contextWindow:
                      description: contextWindow is the window that the view was fitted
                        to.
                      format: int32
                      maximum: 2147483647
                      minimum: -2147483648
                      type: integer
                    demoted:
                      description: demoted is how many tools the budget took below
                        their tier's level.
                      format: int32
                      maximum: 2147483647
                      minimum: -2147483648
                      type: integer
                    format:
                      description: format is the shape of tools.json.
                      type: string
                    hidden:
                      description: hidden is how many tools can be reached only through
                        discovery.
                      format: int32
                      maximum: 2147483647
                      minimum: -2147483648
                      type: integer
                    listed:
                      description: listed is how many of the hidden tools the model
                        sees by name.
                      format: int32
                      maximum: 2147483647
                      minimum: -2147483648
                      type: integer
                    message:
                      description: message says what was demoted or hidden.
                      maxLength: 1024
                      type: string
                    model:
                      description: model is empty for pods that name none.
                      type: string
                    tier:
                      description: tier is the tier that the window reaches.
                      type: string
                    tokens:
                      description: tokens is what the view costs.
                      format: int32
                      maximum: 2147483647
                      minimum: -2147483648
                      type: integer
                  required:
                  - advertised
                  - budget
                  - configMap
                  - contextWindow
                  - format
                  - tier
                  - tokens
                  type: object
                maxItems: 64
                type: array
                x-kubernetes-list-map-keys:
                - configMap
                x-kubernetes-list-type: map
              warnings:
                description: warnings are problems that do not stop publishing, such
                  as a tier that names no Tool.
                items:
                  maxLength: 1024
                  type: string
                maxItems: 32
                type: array
                x-kubernetes-list-type: atomic
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: name a policy with at most 40 characters and no dot
          rule: size(self.metadata.name) <= 40 && !self.metadata.name.contains('.')
    served: true
    storage: true
    subresources:
      status: {}
