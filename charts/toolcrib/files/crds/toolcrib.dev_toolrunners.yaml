---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: toolrunners.toolcrib.dev
spec:
  group: toolcrib.dev
  names:
    categories:
    - toolcrib
    kind: ToolRunner
    listKind: ToolRunnerList
    plural: toolrunners
    singular: toolrunner
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - description: Ready replicas
      jsonPath: .status.readyReplicas
      name: Replicas
      type: integer
    - jsonPath: .status.tools
      name: Tools
      type: integer
    - description: Changes that wait for review
      jsonPath: .status.import.held
      name: Held
      type: integer
    - jsonPath: .spec.image
      name: Image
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
        description: ToolRunner is a set of pods in which tools run, apart from the
          agents that call them.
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
            description: spec describes the pods and their limits.
            properties:
              egress:
                description: |-
                  egress limits where commands may connect. Without it, they reach anything but
                  the clouds' metadata addresses.
                properties:
                  rules:
                    description: rules are the destinations allowed. With none, only
                      DNS is.
                    items:
                      description: |-
                        NetworkPolicyEgressRule describes a particular set of traffic that is allowed out of pods
                        matched by a NetworkPolicySpec's podSelector. The traffic must match both ports and to.
                        This type is beta-level in 1.8
                      properties:
                        ports:
                          description: |-
                            ports is a list of destination ports for outgoing traffic.
                            Each item in this list is combined using a logical OR. If this field is
                            empty or missing, this rule matches all ports (traffic not restricted by port).
                            If this field is present and contains at least one item, then this rule allows
                            traffic only if the traffic matches at least one port in the list.
                          items:
                            description: NetworkPolicyPort describes a port to allow
                              traffic on
                            properties:
                              endPort:
                                description: |-
                                  endPort indicates that the range of ports from port to endPort if set, inclusive,
                                  should be allowed by the policy. This field cannot be defined if the port field
                                  is not defined or if the port field is defined as a named (string) port.
                                  The endPort must be equal or greater than port.
                                format: int32
                                maximum: 2147483647
                                minimum: -2147483648
                                type: integer
                              port:
                                anyOf:
                                - type: integer
                                - type: string
                                description: |-
                                  port represents the port on the given protocol. This can either be a numerical or named
                                  port on a pod. If this field is not provided, this matches all port names and
                                  numbers.
                                  If present, only traffic on the specified protocol AND port will be matched.
                                maximum: 2147483647
                                minimum: -2147483648
                                x-kubernetes-int-or-string: true
                              protocol:
                                description: |-
                                  protocol represents the protocol (TCP, UDP, or SCTP) which traffic must match.
                                  If not specified, this field defaults to TCP.
                                type: string
                            type: object
                          type: array
                          x-kubernetes-list-type: atomic
                        to:
                          description: |-
                            to is a list of destinations for outgoing traffic of pods selected for this rule.
                            Items in this list are combined using a logical OR operation. If this field is
                            empty or missing, this rule matches all destinations (traffic not restricted by
                            destination). If this field is present and contains at least one item, this rule
                            allows traffic only if the traffic matches at least one item in the to list.
                          items:
                            description: |-
                              NetworkPolicyPeer describes a peer to allow traffic to/from. Only certain combinations of
                              fields are allowed
                            properties:
                              ipBlock:
                                description: |-
                                  ipBlock defines policy on a particular IPBlock. If this field is set then
                                  neither of the other fields can be.
                                properties:
                                  cidr:
                                    description: |-
                                      cidr is a string representing the IPBlock
                                      Valid examples are "192.168.1.0/24" or "2001:db8::/64"
                                    type: string
                                  except:
                                    description: |-
                                      except is a slice of CIDRs that should not be included within an IPBlock
                                      Valid examples are "192.168.1.0/24" or "2001:db8::/64"
                                      Except values will be rejected if they are outside the cidr range
                                    items:
                                      type: string
                                    type: array
                                    x-kubernetes-list-type: atomic
                                required:
                                - cidr
                                type: object
                              namespaceSelector:
                                description: |-
                                  namespaceSelector selects namespaces using cluster-scoped labels. This field follows
                                  standard label selector semantics; if present but empty, it selects all namespaces.

                                  If podSelector is also set, then the NetworkPolicyPeer as a whole selects
                                  the pods matching podSelector in the namespaces selected by namespaceSelector.
                                  Otherwise it selects all pods in the namespaces selected by namespaceSelector.
                                properties:
                                  matchExpressions:
                                    description: matchExpressions is a list of label
                                      selector requirements. The requirements are
                                      ANDed.
                                    items:
                                      description: |-
                                        A label selector requirement is a selector that contains values, a key, and an operator that
                                        relates the key and values.
                                      properties:
                                        key:
                                          description: key is the label key that the
                                            selector applies to.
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
                                            type: string
                                          type: array
                                          x-kubernetes-list-type: atomic
                                      required:
                                      - key
                                      - operator
                                      type: object
                                    type: array
                                    x-kubernetes-list-type: atomic
                                  matchLabels:
                                    additionalProperties:
                                      type: string
                                    description: |-
                                      matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                                      map is equivalent to an element of matchExpressions, whose key field is "key", the
                                      operator is "In", and the values array contains only "value". The requirements are ANDed.
                                    type: object
                                type: object
                                x-kubernetes-map-type: atomic
                              podSelector:
                                description: |-
                                  podSelector is a label selector which selects pods. This field follows standard label
                                  selector semantics; if present but empty, it selects all pods.

                                  If namespaceSelector is also set, then the NetworkPolicyPeer as a whole selects
                                  the pods matching podSelector in the Namespaces selected by NamespaceSelector.
                                  Otherwise it selects the pods matching podSelector in the policy's own namespace.
                                properties:
                                  matchExpressions:
                                    description: matchExpressions is a list of label
                                      selector requirements. The requirements are
                                      ANDed.
                                    items:
                                      description: |-
                                        A label selector requirement is a selector that contains values, a key, and an operator that
                                        relates the key and values.
                                      properties:
                                        key:
                                          description: key is the label key that the
                                            selector applies to.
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
                                            type: string
                                          type: array
                                          x-kubernetes-list-type: atomic
                                      required:
                                      - key
                                      - operator
                                      type: object
                                    type: array
                                    x-kubernetes-list-type: atomic
                                  matchLabels:
                                    additionalProperties:
                                      type: string
                                    description: |-
                                      matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                                      map is equivalent to an element of matchExpressions, whose key field is "key", the
                                      operator is "In", and the values array contains only "value". The requirements are ANDed.
                                    type: object
                                type: object
                                x-kubernetes-map-type: atomic
                            type: object
                          type: array
                          x-kubernetes-list-type: atomic
                      type: object
                    maxItems: 32
                    type: array
                    x-kubernetes-list-type: atomic
                type: object
              env:
                description: env is added to the image's environment, for every command.
                items:
                  description: EnvVar represents an environment variable present in
                    a Container.
                  properties:
                    name:
                      description: |-
                        Name of the environment variable.
                        May consist of any printable ASCII characters except '='.
                      type: string
                    value:
                      description: |-
                        Variable references $(VAR_NAME) are expanded
                        using the previously defined environment variables in the container and
                        any service environment variables. If a variable cannot be resolved,
                        the reference in the input string will be unchanged. Double $$ are reduced
                        to a single $, which allows for escaping the $(VAR_NAME) syntax: i.e.
                        "$$(VAR_NAME)" will produce the string literal "$(VAR_NAME)".
                        Escaped references will never be expanded, regardless of whether the variable
                        exists or not.
                        Defaults to "".
                      type: string
                    valueFrom:
                      description: Source for the environment variable's value. Cannot
                        be used if value is not empty.
                      properties:
                        configMapKeyRef:
                          description: Selects a key of a ConfigMap.
                          properties:
                            key:
                              description: |-
                                The key to select from the ConfigMap's Data field.
                                Keys in the BinaryData field are not currently propagated to container env vars.
                              type: string
                            name:
                              default: ""
                              description: |-
                                Name of the referent.
                                This field is effectively required, but due to backwards compatibility is
                                allowed to be empty. Instances of this type with an empty value here are
                                almost certainly wrong.
                                More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names
                              type: string
                            optional:
                              description: Specify whether the ConfigMap or its key
                                must be defined
                              type: boolean
                          required:
                          - key
                          type: object
                          x-kubernetes-map-type: atomic
                        fieldRef:
                          description: |-
                            Selects a field of the pod: supports metadata.name, metadata.namespace, `metadata.labels['<KEY>']`, `metadata.annotations['<KEY>']`,
                            spec.nodeName, spec.serviceAccountName, status.hostIP, status.podIP, status.podIPs.
                          properties:
                            apiVersion:
                              description: Version of the schema the FieldPath is
                                written in terms of, defaults to "v1".
                              type: string
                            fieldPath:
                              description: Path of the field to select in the specified
                                API version.
                              type: string
                          required:
                          - fieldPath
                          type: object
                          x-kubernetes-map-type: atomic
                        fileKeyRef:
                          description: |-
                            FileKeyRef selects a key of the env file.
                            Requires the EnvFiles feature gate to be enabled.
                          properties:
                            key:
                              description: |-
                                The key within the env file. An invalid key will prevent the pod from starting.
                                The keys defined within a source may consist of any printable ASCII characters except '='.
                                During Alpha stage of the EnvFiles feature gate, the key size is limited to 128 characters.
                              type: string
                            optional:
                              default: false
                              description: |-
                                Specify whether the file or its key must be defined. If the file or key
                                does not exist, then the env var is not published.
                                If optional is set to true and the specified key does not exist,
                                the environment variable will not be set in the Pod's containers.

                                If optional is set to false and the specified key does not exist,
                                an error will be returned during Pod creation.
                              type: boolean
                            path:
                              description: |-
                                The path within the volume from which to select the file.
                                Must be relative and may not contain the '..' path or start with '..'.
                              type: string
                            volumeName:
                              description: The name of the volume mount containing
                                the env file.
                              type: string
                          required:
                          - key
                          - path
                          - volumeName
                          type: object
                          x-kubernetes-map-type: atomic
                        resourceFieldRef:
                          description: |-
                            Selects a resource of the container: only resources limits and requests
                            (limits.cpu, limits.memory, limits.ephemeral-storage, requests.cpu, requests.memory and requests.ephemeral-storage) are currently supported.
                          properties:
                            containerName:
                              description: 'Container name: required for volumes,
                                optional for env vars'
                              type: string
                            divisor:
                              anyOf:
                              - type: integer
                              - type: string
                              description: Specifies the output format of the exposed
                                resources, defaults to "1"
                              minimum: 0
                              pattern: ^([0-9]{1,19}(\.[0-9]{0,9})?|\.[0-9]{1,9})([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?$
                              x-kubernetes-int-or-string: true
                            resource:
                              description: 'Required: resource to select'
                              type: string
                          required:
                          - resource
                          type: object
                          x-kubernetes-map-type: atomic
                        secretKeyRef:
                          description: Selects a key of a secret in the pod's namespace
                          properties:
                            key:
                              description: The key of the secret to select from.  Must
                                be a valid secret key.
                              type: string
                            name:
                              default: ""
                              description: |-
                                Name of the referent.
                                This field is effectively required, but due to backwards compatibility is
                                allowed to be empty. Instances of this type with an empty value here are
                                almost certainly wrong.
                                More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names
                              type: string
                            optional:
                              description: Specify whether the Secret or its key must
                                be defined
                              type: boolean
                          required:
                          - key
                          type: object
                          x-kubernetes-map-type: atomic
                      type: object
                  required:
                  - name
                  type: object
                maxItems: 128
                type: array
                x-kubernetes-list-type: atomic
              envFrom:
                description: envFrom adds whole Secrets and ConfigMaps to that environment.
                items:
                  description: EnvFromSource represents the source of a set of ConfigMaps
                    or Secrets
                  properties:
                    configMapRef:
                      description: The ConfigMap to select from
                      properties:
                        name:
                          default: ""
                          description: |-
                            Name of the referent.
                            This field is effectively required, but due to backwards compatibility is
                            allowed to be empty. Instances of this type with an empty value here are
                            almost certainly wrong.
                            More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names
                          type: string
                        optional:
                          description: Specify whether the ConfigMap must be defined
                          type: boolean
                      type: object
                      x-kubernetes-map-type: atomic
                    prefix:
                      description: |-
                        Optional text to prepend to the name of each environment variable.
                        May consist of any printable ASCII characters except '='.
                      type: string
                    secretRef:
                      description: The Secret to select from
                      properties:
                        name:
                          default: ""
                          description: |-
                            Name of the referent.
                            This field is effectively required, but due to backwards compatibility is
                            allowed to be empty. Instances of this type with an empty value here are
                            almost certainly wrong.
                            More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names
                          type: string
                        optional:
                          description: Specify whether the Secret must be defined
                          type: boolean
                      type: object
                      x-kubernetes-map-type: atomic
                  type: object
                maxItems: 32
                type: array
                x-kubernetes-list-type: atomic
              http:
                description: http makes this runner serve a REST API's tools. With
                  no image, it runs no commands.
                properties:
                  allowEncodedSlashes:
                    description: |-
                      allowEncodedSlashes lets a value in a path hold a slash, which is sent as
                      %2F. Without it such a value is refused, because many servers decode
                      the slash first, and would serve another route.
                    type: boolean
                  baseURL:
                    description: baseURL is what each tool's path is added to. The
                      credentials go to no other origin.
                    maxLength: 2048
                    type: string
                    x-kubernetes-validations:
                    - message: 'write an http or https URL with no user, password,
                        query or {variable}: put credentials in headers or query'
                      rule: self.matches('^https?://[^/@?#{} ]+(/[^?#{} ]*)?$')
                  caBundle:
                    description: caBundle is PEM that the runner trusts, besides the
                      public authorities.
                    maxLength: 32768
                    type: string
                    x-kubernetes-validations:
                    - message: write the certificates as PEM, not in base64
                      rule: self.contains('-----BEGIN CERTIFICATE-----')
                  headers:
                    description: headers are sent with each request, in place of a
                      tool's own of the same name.
                    items:
                      description: 'Header is an HTTP header: value, followed by the
                        Secret''s value if there is one.'
                      properties:
                        name:
                          description: name is the header's name.
                          maxLength: 128
                          pattern: ^[A-Za-z0-9_-]+$
                          type: string
                        secretKeyRef:
                          description: secretKeyRef holds the rest of the value, and
                            is followed as it rotates.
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
                        value:
                          description: value is the header's value, or its start,
                            such as "Bearer ".
                          maxLength: 4096
                          type: string
                      required:
                      - name
                      type: object
                      x-kubernetes-validations:
                      - message: set value, secretKeyRef or both
                        rule: has(self.value) || has(self.secretKeyRef)
                    maxItems: 32
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                  oauth:
                    description: oauth gets an access token, which is sent as the
                      Authorization header.
                    properties:
                      audience:
                        description: audience is sent as the parameter of that name,
                          for a server that wants one.
                        maxLength: 2048
                        type: string
                      clientID:
                        description: clientID is the client's name at the authorization
                          server.
                        maxLength: 512
                        minLength: 1
                        type: string
                      clientSecret:
                        description: clientSecret is followed as it rotates.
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
                      grant:
                        description: |-
                          grant is how the token is got. It defaults to ClientCredentials: one token for all callers.
                          TokenExchange trades each user's token for one of their own, and refuses a call that is made for no user.
                        enum:
                        - ClientCredentials
                        - TokenExchange
                        type: string
                      scopes:
                        description: scopes are asked for with each token.
                        items:
                          maxLength: 512
                          type: string
                        maxItems: 32
                        type: array
                        x-kubernetes-list-type: atomic
                      tokenURL:
                        description: tokenURL is the token endpoint.
                        maxLength: 2048
                        type: string
                        x-kubernetes-validations:
                        - message: write an http or https URL with no user or password
                          rule: self.matches('^https?://[^/@]+(/.*)?$')
                    required:
                    - clientID
                    - clientSecret
                    - tokenURL
                    type: object
                  openapi:
                    description: openapi is the API's description, from which tools
                      can be imported.
                    properties:
                      configMapKeyRef:
                        description: configMapKeyRef holds the document.
                        properties:
                          key:
                            description: key is the key within the ConfigMap.
                            maxLength: 253
                            minLength: 1
                            type: string
                          name:
                            description: name is the ConfigMap's name.
                            maxLength: 253
                            minLength: 1
                            type: string
                        required:
                        - key
                        - name
                        type: object
                      url:
                        description: url is a whole URL, or a path from the root of
                          baseURL's host.
                        maxLength: 2048
                        type: string
                        x-kubernetes-validations:
                        - message: write an http or https URL with no user or password,
                            or a path that starts with /
                          rule: self.matches('^(https?://[^/@]+(/.*)?|/[^/].*)$')
                    type: object
                    x-kubernetes-validations:
                    - message: set url or configMapKeyRef
                      rule: has(self.url) != has(self.configMapKeyRef)
                  query:
                    description: query holds parameters that are sent in the same
                      way, for an API that takes its key there.
                    items:
                      description: 'Header is an HTTP header: value, followed by the
                        Secret''s value if there is one.'
                      properties:
                        name:
                          description: name is the header's name.
                          maxLength: 128
                          pattern: ^[A-Za-z0-9_-]+$
                          type: string
                        secretKeyRef:
                          description: secretKeyRef holds the rest of the value, and
                            is followed as it rotates.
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
                        value:
                          description: value is the header's value, or its start,
                            such as "Bearer ".
                          maxLength: 4096
                          type: string
                      required:
                      - name
                      type: object
                      x-kubernetes-validations:
                      - message: set value, secretKeyRef or both
                        rule: has(self.value) || has(self.secretKeyRef)
                    maxItems: 32
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                  serviceAccountToken:
                    description: |-
                      serviceAccountToken sends the token of the runner's serviceAccountName, as
                      it rotates, and trusts the cluster's CA. It is for the cluster's own API server.
                    type: boolean
                required:
                - baseURL
                type: object
                x-kubernetes-validations:
                - message: set oauth or serviceAccountToken, not both
                  rule: '!(has(self.oauth) && has(self.serviceAccountToken) && self.serviceAccountToken)'
              image:
                description: |-
                  image holds the programs that the tools run. It needs nothing of
                  Toolcrib's: an init container copies the static runner in.
                maxLength: 512
                minLength: 1
                type: string
              imagePullPolicy:
                description: imagePullPolicy is the container's, with Kubernetes'
                  default.
                enum:
                - Always
                - IfNotPresent
                - Never
                type: string
              imagePullSecrets:
                description: imagePullSecrets are the pod's.
                items:
                  description: |-
                    LocalObjectReference contains enough information to let you locate the
                    referenced object inside the same namespace.
                  properties:
                    name:
                      default: ""
                      description: |-
                        Name of the referent.
                        This field is effectively required, but due to backwards compatibility is
                        allowed to be empty. Instances of this type with an empty value here are
                        almost certainly wrong.
                        More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names
                      type: string
                  type: object
                  x-kubernetes-map-type: atomic
                maxItems: 16
                type: array
                x-kubernetes-list-type: atomic
              import:
                description: import makes a Tool of each of the server's tools, and
                  keeps them up to date.
                properties:
                  accept:
                    description: |-
                      accept is the digest of the listing that a person has reviewed, as `toolcrib review` prints it.
                      Setting it back to an earlier value brings back the definitions that were accepted then.
                    maxLength: 71
                    pattern: ^sha256:[0-9a-f]{64}$
                    type: string
                  exclude:
                    description: exclude has patterns of the source's names to leave
                      out, even if they are included.
                    items:
                      maxLength: 256
                      type: string
                    maxItems: 256
                    type: array
                    x-kubernetes-list-type: atomic
                  group:
                    description: group is every tool's group. Without it a tool has
                      the one that its source gives it, or else the prefix or the
                      runner's name.
                    maxLength: 128
                    type: string
                  include:
                    description: include has patterns of the source's names, such
                      as get_*. Without it, every tool is included.
                    items:
                      maxLength: 256
                      type: string
                    maxItems: 256
                    type: array
                    x-kubernetes-list-type: atomic
                  interval:
                    description: interval is how often the source is listed. It defaults
                      to 1m.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: write a duration of at least a second, such as 10m
                      rule: self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && duration(self)
                        >= duration('1s')
                  labels:
                    additionalProperties:
                      type: string
                    description: labels are put on every Tool, for policies to select.
                    maxProperties: 32
                    type: object
                  overrides:
                    description: overrides set fields of the Tools that they match.
                      All that match apply, in order.
                    items:
                      description: ImportOverride sets fields of some imported Tools.
                        Each is as in a Tool's spec, and one that is left out is not
                        changed.
                      properties:
                        arguments:
                          description: arguments can fix a parameter's value, and
                            say how strictly a call is checked.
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
                          description: description replaces the source's.
                          maxLength: 65536
                          type: string
                        group:
                          description: group replaces the tool's group.
                          maxLength: 128
                          type: string
                        jq:
                          description: jq is a filter that trims each successful result.
                          maxLength: 4096
                          type: string
                        keywords:
                          description: keywords help discovery find the tool.
                          items:
                            maxLength: 128
                            type: string
                          maxItems: 64
                          type: array
                          x-kubernetes-list-type: atomic
                        labels:
                          additionalProperties:
                            type: string
                          description: labels are added to the import's.
                          maxProperties: 32
                          type: object
                        match:
                          description: match is a pattern of the source's names, such
                            as delete_*.
                          maxLength: 256
                          minLength: 1
                          type: string
                        priority:
                          description: priority decides which tools a small model
                            is shown.
                          enum:
                          - Critical
                          - High
                          - Medium
                          - Low
                          type: string
                        readOnly:
                          description: readOnly replaces what the source claims.
                          type: boolean
                        summary:
                          description: summary is the description at the Compact and
                            Stub levels.
                          maxLength: 512
                          type: string
                      required:
                      - match
                      type: object
                    maxItems: 128
                    type: array
                    x-kubernetes-list-type: atomic
                  prefix:
                    description: 'prefix is put before every name, to keep two sources''
                      tools apart: gh makes gh_create_issue of create_issue.'
                    maxLength: 32
                    pattern: ^[A-Za-z_][A-Za-z0-9_-]*$
                    type: string
                  updates:
                    description: |-
                      updates is Review, which holds whatever is new or changed after the first
                      listing until accept names it, or Automatic. It defaults to Review.
                    enum:
                    - Review
                    - Automatic
                    type: string
                type: object
              limits:
                description: |-
                  limits bound each call, and how many run at once. Running sessions follow an edit. timeout,
                  keepOutput and killAfterOutput are both the defaults and the ceilings for a Tool's own.
                properties:
                  concurrency:
                    description: concurrency is how many calls one pod runs at once.
                      More wait in a fair, bounded queue. It defaults to 16.
                    format: int32
                    maximum: 1024
                    minimum: 1
                    type: integer
                  jobTimeout:
                    description: jobTimeout ends a job. For the Start and Job builtins
                      it takes the place of timeout. It defaults to 1h.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: write a positive duration with a unit, such as 30s
                        or 10m
                      rule: self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && duration(self)
                        > duration('0s')
                  jobs:
                    description: jobs is how many jobs one session may have running.
                      It defaults to 8.
                    format: int32
                    maximum: 128
                    minimum: 1
                    type: integer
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
                  memory:
                    anyOf:
                    - type: integer
                    - type: string
                    description: |-
                      memory ends a command whose processes together hold more than this. It defaults to three quarters
                      of the container's memory limit, or of the machine's memory.
                    minimum: 0
                    pattern: ^([0-9]{1,19}(\.[0-9]{0,9})?|\.[0-9]{1,9})([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?$
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'a small m means thousandths of a byte: write Mi, as
                        in 16Mi'
                      rule: type(self) == int || !self.endsWith('m')
                  processes:
                    description: |-
                      processes ends a command that has more processes than this at once, not counting threads.
                      It defaults to 512, or to half of the cgroup's pids.max if that is less.
                    format: int32
                    maximum: 2147483647
                    minimum: 1
                    type: integer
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
                type: object
              mcpServer:
                description: mcpServer makes this runner serve an MCP server's tools.
                  With a url, it runs no commands.
                properties:
                  caBundle:
                    description: caBundle is PEM that the runner trusts, besides the
                      public authorities.
                    maxLength: 32768
                    type: string
                    x-kubernetes-validations:
                    - message: write the certificates as PEM, not in base64
                      rule: self.contains('-----BEGIN CERTIFICATE-----')
                  command:
                    description: command starts a stdio server in the runner's image.
                      It is started again when it dies.
                    items:
                      maxLength: 16384
                      type: string
                    maxItems: 256
                    minItems: 1
                    type: array
                    x-kubernetes-list-type: atomic
                  headers:
                    description: headers are sent with each request.
                    items:
                      description: 'Header is an HTTP header: value, followed by the
                        Secret''s value if there is one.'
                      properties:
                        name:
                          description: name is the header's name.
                          maxLength: 128
                          pattern: ^[A-Za-z0-9_-]+$
                          type: string
                        secretKeyRef:
                          description: secretKeyRef holds the rest of the value, and
                            is followed as it rotates.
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
                        value:
                          description: value is the header's value, or its start,
                            such as "Bearer ".
                          maxLength: 4096
                          type: string
                      required:
                      - name
                      type: object
                      x-kubernetes-validations:
                      - message: set value, secretKeyRef or both
                        rule: has(self.value) || has(self.secretKeyRef)
                    maxItems: 32
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                  oauth:
                    description: oauth gets an access token, which is sent as the
                      Authorization header.
                    properties:
                      audience:
                        description: audience is sent as the parameter of that name,
                          for a server that wants one.
                        maxLength: 2048
                        type: string
                      clientID:
                        description: clientID is the client's name at the authorization
                          server.
                        maxLength: 512
                        minLength: 1
                        type: string
                      clientSecret:
                        description: clientSecret is followed as it rotates.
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
                      grant:
                        description: |-
                          grant is how the token is got. It defaults to ClientCredentials: one token for all callers.
                          TokenExchange trades each user's token for one of their own, and refuses a call that is made for no user.
                        enum:
                        - ClientCredentials
                        - TokenExchange
                        type: string
                      scopes:
                        description: scopes are asked for with each token.
                        items:
                          maxLength: 512
                          type: string
                        maxItems: 32
                        type: array
                        x-kubernetes-list-type: atomic
                      tokenURL:
                        description: tokenURL is the token endpoint.
                        maxLength: 2048
                        type: string
                        x-kubernetes-validations:
                        - message: write an http or https URL with no user or password
                          rule: self.matches('^https?://[^/@]+(/.*)?$')
                    required:
                    - clientID
                    - clientSecret
                    - tokenURL
                    type: object
                  url:
                    description: url is a streamable HTTP server's endpoint.
                    maxLength: 2048
                    type: string
                    x-kubernetes-validations:
                    - message: 'write an http or https URL with no user or password:
                        put credentials in headers'
                      rule: self.matches('^https?://[^/@]+(/.*)?$')
                type: object
                x-kubernetes-validations:
                - message: set command for a stdio server, or url for an HTTP one
                  rule: has(self.command) != has(self.url)
                - message: 'headers need a url: give a stdio server its credentials
                    in env'
                  rule: '!has(self.headers) || has(self.url)'
                - message: caBundle and oauth need a url
                  rule: '!(has(self.caBundle) || has(self.oauth)) || has(self.url)'
              mounts:
                description: mounts are Secrets and ConfigMaps that every command
                  can read.
                items:
                  description: Mount is a read-only directory in the runner.
                  properties:
                    configMapName:
                      description: configMapName is the ConfigMap whose keys become
                        files.
                      maxLength: 253
                      type: string
                    mountPath:
                      description: mountPath is the directory's absolute path.
                      maxLength: 512
                      pattern: ^/.+
                      type: string
                      x-kubernetes-validations:
                      - message: 'choose another mountPath: /workspace, /tmp and /var/run/toolcrib-*
                          are the runner''s own'
                        rule: '!self.matches(''^/(workspace(/.*)?|tmp/?|(var/)?run/toolcrib-.*)$'')'
                    secretName:
                      description: secretName is the Secret whose keys become files.
                      maxLength: 253
                      type: string
                  required:
                  - mountPath
                  type: object
                  x-kubernetes-validations:
                  - message: set secretName or configMapName
                    rule: has(self.secretName) != has(self.configMapName)
                maxItems: 32
                type: array
                x-kubernetes-list-map-keys:
                - mountPath
                x-kubernetes-list-type: map
              placement:
                description: placement says which nodes the pods run on.
                properties:
                  nodeSelector:
                    additionalProperties:
                      type: string
                    description: nodeSelector is the pod's.
                    maxProperties: 32
                    type: object
                  priorityClassName:
                    description: priorityClassName is the pod's.
                    maxLength: 253
                    type: string
                  tolerations:
                    description: tolerations are the pod's.
                    items:
                      description: |-
                        The pod this Toleration is attached to tolerates any taint that matches
                        the triple <key,value,effect> using the matching operator <operator>.
                      properties:
                        effect:
                          description: |-
                            Effect indicates the taint effect to match. Empty means match all taint effects.
                            When specified, allowed values are NoSchedule, PreferNoSchedule and NoExecute.
                          type: string
                        key:
                          description: |-
                            Key is the taint key that the toleration applies to. Empty means match all taint keys.
                            If the key is empty, operator must be Exists; this combination means to match all values and all keys.
                          type: string
                        operator:
                          description: |-
                            Operator represents a key's relationship to the value.
                            Valid operators are Exists, Equal, Lt, and Gt. Defaults to Equal.
                            Exists is equivalent to wildcard for value, so that a pod can
                            tolerate all taints of a particular category.
                            Lt and Gt perform numeric comparisons (requires feature gate TaintTolerationComparisonOperators).
                          type: string
                        tolerationSeconds:
                          description: |-
                            TolerationSeconds represents the period of time the toleration (which must be
                            of effect NoExecute, otherwise this field is ignored) tolerates the taint. By default,
                            it is not set, which means tolerate the taint forever (do not evict). Zero and
                            negative values will be treated as 0 (evict immediately) by the system.
                          format: int64
                          type: integer
                        value:
                          description: |-
                            Value is the taint value the toleration matches to.
                            If the operator is Exists, the value should be empty, otherwise just a regular string.
                          type: string
                      type: object
                    maxItems: 32
                    type: array
                    x-kubernetes-list-type: atomic
                  topologySpreadConstraints:
                    description: topologySpreadConstraints are the pod's.
                    items:
                      description: TopologySpreadConstraint specifies how to spread
                        matching pods among the given topology.
                      properties:
                        labelSelector:
                          description: |-
                            LabelSelector is used to find matching pods.
                            Pods that match this label selector are counted to determine the number of pods
                            in their corresponding topology domain.
                          properties:
                            matchExpressions:
                              description: matchExpressions is a list of label selector
                                requirements. The requirements are ANDed.
                              items:
                                description: |-
                                  A label selector requirement is a selector that contains values, a key, and an operator that
                                  relates the key and values.
                                properties:
                                  key:
                                    description: key is the label key that the selector
                                      applies to.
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
                                      type: string
                                    type: array
                                    x-kubernetes-list-type: atomic
                                required:
                                - key
                                - operator
                                type: object
                              type: array
                              x-kubernetes-list-type: atomic
                            matchLabels:
                              additionalProperties:
                                type: string
                              description: |-
                                matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                                map is equivalent to an element of matchExpressions, whose key field is "key", the
                                operator is "In", and the values array contains only "value". The requirements are ANDed.
                              type: object
                          type: object
                          x-kubernetes-map-type: atomic
                        matchLabelKeys:
                          description: |-
                            MatchLabelKeys is a set of pod label keys to select the pods over which
                            spreading will be calculated. The keys are used to lookup values from the
                            incoming pod labels, those key-value labels are ANDed with labelSelector
                            to select the group of existing pods over which spreading will be calculated
                            for the incoming pod. The same key is forbidden to exist in both MatchLabelKeys and LabelSelector.
                            MatchLabelKeys cannot be set when LabelSelector isn't set.
                            Keys that don't exist in the incoming pod labels will
                            be ignored. A null or empty list means only match against labelSelector.

                            This is a beta field and requires the MatchLabelKeysInPodTopologySpread feature gate to be enabled (enabled by default).
                          items:
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                        maxSkew:
                          description: |-
                            MaxSkew describes the degree to which pods may be unevenly distributed.
                            When `whenUnsatisfiable=DoNotSchedule`, it is the maximum permitted difference
                            between the number of matching pods in the target topology and the global minimum.
                            The global minimum is the minimum number of matching pods in an eligible domain
                            or zero if the number of eligible domains is less than MinDomains.
                            For example, in a 3-zone cluster, MaxSkew is set to 1, and pods with the same
                            labelSelector spread as 2/2/1:
                            In this case, the global minimum is 1.
                            | zone1 | zone2 | zone3 |
                            |  P P  |  P P  |   P   |
                            - if MaxSkew is 1, incoming pod can only be scheduled to zone3 to become 2/2/2;
                            scheduling it onto zone1(zone2) would make the ActualSkew(3-1) on zone1(zone2)
                            violate MaxSkew(1).
                            - if MaxSkew is 2, incoming pod can be scheduled onto any zone.
                            When `whenUnsatisfiable=ScheduleAnyway`, it is used to give higher precedence
                            to topologies that satisfy it.
                            It's a required field. Default value is 1 and 0 is not allowed.
                          format: int32
                          maximum: 2147483647
                          minimum: -2147483648
                          type: integer
                        minDomains:
                          description: |-
                            MinDomains indicates a minimum number of eligible domains.
                            When the number of eligible domains with matching topology keys is less than minDomains,
                            Pod Topology Spread treats "global minimum" as 0, and then the calculation of Skew is performed.
                            And when the number of eligible domains with matching topology keys equals or greater than minDomains,
                            this value has no effect on scheduling.
                            As a result, when the number of eligible domains is less than minDomains,
                            scheduler won't schedule more than maxSkew Pods to those domains.
                            If value is nil, the constraint behaves as if MinDomains is equal to 1.
                            Valid values are integers greater than 0.
                            When value is not nil, WhenUnsatisfiable must be DoNotSchedule.

                            For example, in a 3-zone cluster, MaxSkew is set to 2, MinDomains is set to 5 and pods with the same
                            labelSelector spread as 2/2/2:
                            | zone1 | zone2 | zone3 |
                            |  P P  |  P P  |  P P  |
                            The number of domains is less than 5(MinDomains), so "global minimum" is treated as 0.
                            In this situation, new pod with the same labelSelector cannot be scheduled,
                            because computed skew will be 3(3 - 0) if new Pod is scheduled to any of the three zones,
                            it will violate MaxSkew.
                          format: int32
                          maximum: 2147483647
                          minimum: -2147483648
                          type: integer
                        nodeAffinityPolicy:
                          description: |-
                            NodeAffinityPolicy indicates how we will treat Pod's nodeAffinity/nodeSelector
                            when calculating pod topology spread skew. Options are:
                            - Honor: only nodes matching nodeAffinity/nodeSelector are included in the calculations.
                            - Ignore: nodeAffinity/nodeSelector are ignored. All nodes are included in the calculations.

                            If this value is nil, the behavior is equivalent to the Honor policy.
                          type: string
                        nodeTaintsPolicy:
                          description: |-
                            NodeTaintsPolicy indicates how we will treat node taints when calculating
                            pod topology spread skew. Options are:
                            - Honor: nodes without taints, along with tainted nodes for which the incoming pod
                            has a toleration, are included.
                            - Ignore: node taints are ignored. All nodes are included.

                            If this value is nil, the behavior is equivalent to the Ignore policy.
                          type: string
                        topologyKey:
                          description: |-
                            TopologyKey is the key of node labels. Nodes that have a label with this key
                            and identical values are considered to be in the same topology.
                            We consider each <key, value> as a "bucket", and try to put balanced number
                            of pods into each bucket.
                            We define a domain as a particular instance of a topology.
                            Also, we define an eligible domain as a domain whose nodes meet the requirements of
                            nodeAffinityPolicy and nodeTaintsPolicy.
                            e.g. If TopologyKey is "kubernetes.io/hostname", each Node is a domain of that topology.
                            And, if TopologyKey is "topology.kubernetes.io/zone", each zone is a domain of that topology.
                            It's a required field.
                          type: string
                        whenUnsatisfiable:
                          description: |-
                            WhenUnsatisfiable indicates how to deal with a pod if it doesn't satisfy
                            the spread constraint.
                            - DoNotSchedule (default) tells the scheduler not to schedule it.
                            - ScheduleAnyway tells the scheduler to schedule the pod in any location,
                              but giving higher precedence to topologies that would help reduce the
                              skew.
                            A constraint is considered "Unsatisfiable" for an incoming pod
                            if and only if every possible node assignment for that pod would violate
                            "MaxSkew" on some topology.
                            For example, in a 3-zone cluster, MaxSkew is set to 1, and pods with the same
                            labelSelector spread as 3/1/1:
                            | zone1 | zone2 | zone3 |
                            | P P P |   P   |   P   |
                            If WhenUnsatisfiable is set to DoNotSchedule, incoming pod can only be scheduled
                            to zone2(zone3) to become 3/2/1(3/1/2) as ActualSkew(2-1) on zone2(zone3) satisfies
                            MaxSkew(1). In other words, the cluster can still be imbalanced, but scheduler
                            won't make it *more* imbalanced.
                            It's a required field.
                          type: string
                      required:
                      - maxSkew
                      - topologyKey
                      - whenUnsatisfiable
                      type: object
                    maxItems: 8
                    type: array
                    x-kubernetes-list-type: atomic
                type: object
              podMetadata:
                description: podMetadata is added to the pods.
                properties:
                  annotations:
                    additionalProperties:
                      type: string
                    description: annotations are the pods'.
                    maxProperties: 32
                    type: object
                  labels:
                    additionalProperties:
                      type: string
                    description: labels cannot be Toolcrib's own.
                    maxProperties: 32
                    type: object
                    x-kubernetes-validations:
                    - message: 'remove the labels that start with toolcrib.dev/, app.kubernetes.io/managed-by
                        and pod-template-hash: they are the operator''s'
                      rule: self.all(key, !key.startsWith('toolcrib.dev/') && key
                        != 'app.kubernetes.io/managed-by' && key != 'pod-template-hash')
                type: object
              replicas:
                default: 1
                description: |-
                  replicas is the number of spare pods, kept ready for new sessions. With the
                  scope Shared, or if the runner only passes calls to URLs, it is the number of pods that serve.
                format: int32
                maximum: 2147483647
                minimum: 0
                type: integer
              resources:
                description: resources are the container's requests and limits. Without
                  them, a pod that a session has to itself may use 4Gi of memory.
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
              runAsUser:
                description: runAsUser is the user and group of every process. It
                  defaults to 65532, whatever the image's user.
                format: int64
                maximum: 2147483647
                minimum: 1
                type: integer
              runtimeClassName:
                description: runtimeClassName selects a sandboxed runtime, such as
                  gVisor.
                maxLength: 253
                type: string
              serviceAccountName:
                description: serviceAccountName gives every command this account's
                  token. Without it, the pod has no token.
                maxLength: 253
                type: string
              tls:
                description: tls is a certificate of your own. Without it, calls are
                  encrypted with a key that each pod makes for itself.
                properties:
                  caBundle:
                    description: |-
                      caBundle is the PEM that gateways trust for this runner. Without it, they
                      trust the public authorities.
                    maxLength: 65536
                    type: string
                  secretName:
                    description: |-
                      secretName is a Secret with tls.crt and tls.key, valid for
                      toolcrib-runner-<name>.<namespace>.svc. It is followed as it rotates.
                    maxLength: 253
                    minLength: 1
                    type: string
                required:
                - secretName
                type: object
              workspace:
                description: workspace says where tools run, and who shares that place.
                properties:
                  claimName:
                    description: |-
                      claimName is a PersistentVolumeClaim that holds the directories. Without
                      it or storage, they last as long as the runner's pod.
                    maxLength: 253
                    type: string
                  idleTimeout:
                    description: |-
                      idleTimeout ends a named session that has had no call for this long, or
                      with storage suspends it. It defaults to 1h.
                    type: string
                    x-kubernetes-validations:
                    - message: write a duration of at least a second, such as 30m
                      rule: duration(self) >= duration('1s')
                  maxSessions:
                    description: |-
                      maxSessions is how many named sessions may have a pod at once. One more is
                      told that the runner is busy. It defaults to 100, or to 10,000 where sessions share pods.
                    format: int32
                    maximum: 2147483647
                    minimum: 1
                    type: integer
                  scope:
                    description: |-
                      scope is Session, for a pod that each session has to itself; Pod, for one
                      that all the sessions of an agent's pod share; or Shared, for pods that
                      everyone shares. It defaults to Shared with claimName, and to Session without.
                    enum:
                    - Session
                    - Pod
                    - Shared
                    type: string
                  setup:
                    description: |-
                      setup is a command that prepares each new directory. If it fails, the call
                      says so and the next one tries again.
                    items:
                      maxLength: 16384
                      type: string
                    maxItems: 256
                    type: array
                    x-kubernetes-list-type: atomic
                  setupAhead:
                    description: setupAhead runs setup in spare pods, for a slow install
                      that does not go out of date.
                    type: boolean
                  sizeLimit:
                    anyOf:
                    - type: integer
                    - type: string
                    description: |-
                      sizeLimit bounds a pod's workspace and HOME together, and apart from them its
                      /tmp. Past it, the kubelet evicts the pod. It defaults to 10Gi for a pod that a session has to itself.
                    minimum: 0
                    pattern: ^([0-9]{1,19}(\.[0-9]{0,9})?|\.[0-9]{1,9})([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?$
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'a small m means thousandths of a byte: write Mi, as
                        in 16Mi'
                      rule: type(self) == int || !self.endsWith('m')
                  storage:
                    description: storage gives each session a volume, which keeps
                      its files and HOME while it has no pod.
                    properties:
                      retain:
                        description: retain is how long after a named session's last
                          call its volume is kept. It defaults to 168h.
                        type: string
                        x-kubernetes-validations:
                        - message: write a duration of at least a second, such as
                            72h
                          rule: duration(self) >= duration('1s')
                      size:
                        anyOf:
                        - type: integer
                        - type: string
                        description: size is the volume's.
                        minimum: 0
                        pattern: ^([0-9]{1,19}(\.[0-9]{0,9})?|\.[0-9]{1,9})([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?$
                        x-kubernetes-int-or-string: true
                        x-kubernetes-validations:
                        - message: 'a small m means thousandths of a byte: write Mi,
                            as in 16Mi'
                          rule: type(self) == int || !self.endsWith('m')
                      storageClassName:
                        description: storageClassName defaults to the cluster's default
                          class.
                        maxLength: 253
                        type: string
                    required:
                    - size
                    type: object
                type: object
                x-kubernetes-validations:
                - message: 'remove sizeLimit: a claim has its own size'
                  rule: '!(has(self.claimName) && has(self.sizeLimit))'
                - message: 'remove claimName and sizeLimit: with storage, each session
                    has a volume of its own'
                  rule: '!has(self.storage) || !(has(self.claimName) || has(self.sizeLimit))'
                - message: 'use claimName for a Shared workspace: storage is a volume
                    for each session'
                  rule: '!has(self.storage) || !has(self.scope) || self.scope != ''Shared'''
            type: object
            x-kubernetes-validations:
            - message: 'set image: only a runner with mcpServer.url or http needs
                none'
              rule: 'has(self.image) || (has(self.mcpServer) ? has(self.mcpServer.url)
                : has(self.http))'
            - message: 'set serviceAccountName: http.serviceAccountToken sends its
                token'
              rule: has(self.serviceAccountName) || !has(self.http) || !has(self.http.serviceAccountToken)
                || !self.http.serviceAccountToken
            - message: 'import needs a source: set mcpServer, or http.openapi'
              rule: '!has(self.__import__) || has(self.mcpServer) || (has(self.http)
                && has(self.http.openapi))'
          status:
            default:
              observedGeneration: -1
            description: status says how many pods are ready.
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
              import:
                description: import is what came of spec.import.
                properties:
                  accepted:
                    description: accepted is the digest of the listing that the Tools
                      are made of.
                    type: string
                  held:
                    description: held is how many changes wait for review.
                    format: int32
                    maximum: 2147483647
                    minimum: -2147483648
                    type: integer
                  instructions:
                    description: instructions are the MCP server's, as they were accepted.
                      Policies give them to agents.
                    maxLength: 16384
                    type: string
                  listed:
                    description: listed is the digest of the source's latest listing.
                    type: string
                  skipped:
                    description: skipped names the first tools of which no Tool was
                      made, each with the reason.
                    items:
                      type: string
                    maxItems: 33
                    type: array
                    x-kubernetes-list-type: atomic
                  tools:
                    description: tools is how many Tools the import has made.
                    format: int32
                    maximum: 2147483647
                    minimum: -2147483648
                    type: integer
                type: object
              missingTools:
                description: missingTools are those that a Tool's run.mcp.tool names,
                  and that the server does not list.
                items:
                  type: string
                maxItems: 2048
                type: array
                x-kubernetes-list-type: atomic
              observedGeneration:
                description: |-
                  observedGeneration is the generation of the spec that this status describes.
                  It is -1 until the operator has seen the resource, which kstatus would otherwise take for ready.
                format: int64
                type: integer
              readyReplicas:
                description: readyReplicas is how many are ready.
                format: int32
                maximum: 2147483647
                minimum: -2147483648
                type: integer
              replicas:
                description: replicas is how many pods exist, apart from those that
                  sessions have to themselves.
                format: int32
                maximum: 2147483647
                minimum: -2147483648
                type: integer
              selector:
                description: selector picks the pods, for autoscalers.
                type: string
              tools:
                description: tools is how many tools are granted on this runner.
                format: int32
                maximum: 2147483647
                minimum: -2147483648
                type: integer
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: name a runner with at most 40 characters and no dot
          rule: size(self.metadata.name) <= 40 && !self.metadata.name.contains('.')
    served: true
    storage: true
    subresources:
      scale:
        labelSelectorPath: .status.selector
        specReplicasPath: .spec.replicas
        statusReplicasPath: .status.replicas
      status: {}
