---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: toolsessions.toolcrib.dev
spec:
  group: toolcrib.dev
  names:
    categories:
    - toolcrib
    kind: ToolSession
    listKind: ToolSessionList
    plural: toolsessions
    singular: toolsession
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.runner
      name: Runner
      type: string
    - jsonPath: .spec.name
      name: Session
      type: string
    - jsonPath: .status.owner
      name: Owner
      type: string
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.podName
      name: Pod
      type: string
    - jsonPath: .status.lastUsed
      name: Last used
      type: date
    - jsonPath: .status.message
      name: Status
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          ToolSession is one conversation's or task's use of a ToolRunner. The operator
          makes it at the session's first call. Deleting it ends the session.

          Its status is not a subresource, so that one write can make a session and name its pod.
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
            description: spec says whose session it is.
            properties:
              agentName:
                description: agentName is the pod whose own session this is, written
                  in the same way.
                maxLength: 317
                type: string
              agentUID:
                description: agentUID is that pod's UID.
                type: string
              name:
                description: name is what the agent calls the session. A pod's own
                  session has none.
                maxLength: 128
                type: string
              policy:
                description: policy is the ToolTierPolicy of the pods that may use
                  the session.
                maxLength: 63
                type: string
              runner:
                description: runner is the ToolRunner.
                maxLength: 63
                type: string
              serviceAccountName:
                description: serviceAccountName is the account of those pods, as NAMESPACE/NAME
                  if they are in another namespace.
                maxLength: 317
                type: string
              user:
                description: user is the person whose session it is, if any, by the
                  name that they had when it was made.
                maxLength: 256
                type: string
              userID:
                description: userID is a hash of that user's issuer and subject, which
                  never change.
                maxLength: 64
                type: string
            required:
            - policy
            - runner
            - serviceAccountName
            type: object
            x-kubernetes-validations:
            - message: 'a session cannot change hands: delete it instead'
              rule: self == oldSelf
          status:
            description: status says where the session is.
            properties:
              directory:
                description: directory is the session's own on the runner's claim,
                  with claimName.
                maxLength: 253
                type: string
              lastUsed:
                description: lastUsed is when the session last had a call, to within
                  a minute.
                format: date-time
                type: string
              message:
                description: message says what the session is waiting for, or why
                  it has no pod.
                maxLength: 1024
                type: string
              notice:
                description: notice tells the model, once, what the session has lost
                  and why.
                maxLength: 2048
                type: string
              owner:
                description: owner is the agent's pod, or for a named session its
                  policy and its user or service account.
                maxLength: 512
                type: string
              phase:
                description: |-
                  phase is Pending while the pod starts, then Active. A Suspended session has
                  files and no pod, and an Ended one has neither. The next call makes either Active again.
                enum:
                - Pending
                - Active
                - Suspended
                - Ended
                type: string
              podName:
                description: podName is the runner pod that serves the session.
                maxLength: 253
                type: string
              shared:
                description: shared is true if that pod serves other sessions too.
                type: boolean
              starts:
                description: starts counts the times that the session has been given
                  a pod.
                format: int32
                maximum: 2147483647
                minimum: -2147483648
                type: integer
              volume:
                description: volume is the PersistentVolumeClaim that the session
                  has to itself, with the runner's storage.
                maxLength: 253
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources: {}
