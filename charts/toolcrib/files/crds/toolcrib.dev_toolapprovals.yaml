---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: toolapprovals.toolcrib.dev
spec:
  group: toolcrib.dev
  names:
    kind: ToolApproval
    listKind: ToolApprovalList
    plural: toolapprovals
    singular: toolapproval
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.call.tool
      name: Tool
      type: string
    - jsonPath: .spec.call.rule
      name: Rule
      type: string
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .spec.decision.by
      name: Decided by
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.message
      name: Status
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          ToolApproval is one call that waits for a person. The operator makes it when a rule's
          action is Ask, and a person sets spec.decision, as `toolcrib approve` does.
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
            description: spec is the call, and the decision on it.
            properties:
              call:
                description: call is what is asked for.
                properties:
                  arguments:
                    description: arguments is the JSON that the tool will get, with
                      sorted keys, and with an escape for each character that would
                      not show.
                    maxLength: 65536
                    type: string
                  digest:
                    description: digest identifies the tool's definition.
                    maxLength: 71
                    type: string
                  message:
                    description: message is that rule's.
                    maxLength: 512
                    type: string
                  pod:
                    description: pod is the agent's pod that asked first, written
                      in the same way.
                    maxLength: 317
                    type: string
                  policy:
                    description: policy is the caller's ToolTierPolicy.
                    maxLength: 63
                    type: string
                  rule:
                    description: rule is the name of the rule that asks.
                    maxLength: 63
                    type: string
                  serviceAccountName:
                    description: serviceAccountName is the caller's account, as NAMESPACE/NAME
                      if it is in another namespace.
                    maxLength: 317
                    type: string
                  session:
                    description: session is what the agent calls the session. A pod's
                      own has no name.
                    maxLength: 128
                    type: string
                  sessionUID:
                    description: sessionUID is the UID of the ToolSession, which alone
                      can use the approval.
                    maxLength: 128
                    type: string
                  tool:
                    description: tool is the name by which the model calls it.
                    maxLength: 64
                    type: string
                  user:
                    description: user is the person for whom the call is made, if
                      any.
                    maxLength: 256
                    type: string
                required:
                - arguments
                - digest
                - pod
                - policy
                - rule
                - serviceAccountName
                - sessionUID
                - tool
                type: object
                x-kubernetes-validations:
                - message: 'the call cannot be edited: deny it instead'
                  rule: self == oldSelf
              decision:
                description: decision is absent until a person has made one.
                properties:
                  approved:
                    description: approved is false to deny the call.
                    type: boolean
                  by:
                    description: by is the user who decides. The API server refuses
                      any name but the user's own.
                    maxLength: 512
                    minLength: 1
                    type: string
                  reason:
                    description: reason is given to the model, if the call is denied.
                    maxLength: 1024
                    type: string
                required:
                - approved
                - by
                type: object
              expiresAt:
                description: expiresAt is when it can no longer be decided or used.
                format: date-time
                type: string
                x-kubernetes-validations:
                - message: the expiry cannot be edited
                  rule: self == oldSelf
            required:
            - call
            - expiresAt
            type: object
            x-kubernetes-validations:
            - message: a decision is final
              rule: '!has(oldSelf.decision) || has(self.decision) && self.decision
                == oldSelf.decision'
          status:
            description: status says what has come of it.
            properties:
              message:
                description: message says why it has not.
                maxLength: 1024
                type: string
              notified:
                description: notified is true once the policy's webhook has taken
                  the notification.
                type: boolean
              phase:
                description: |-
                  phase is Pending, and then Approved or Denied. An approved call that has
                  been let through is Used. Expired says that time ran out before that.
                enum:
                - Pending
                - Approved
                - Denied
                - Used
                - Expired
                type: string
              usedBy:
                description: usedBy identifies the one attempt that was let through.
                maxLength: 64
                type: string
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: an approval is used only once
          rule: '!has(oldSelf.status) || !has(oldSelf.status.usedBy) || has(self.status)
            && has(self.status.usedBy) && self.status.usedBy == oldSelf.status.usedBy'
    served: true
    storage: true
    subresources:
      status: {}
