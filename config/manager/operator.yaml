# Generated from charts/toolcrib/templates/operator.yaml by make generate. DO NOT EDIT.
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: toolcrib
  namespace: "toolcrib-system"
  labels:
    app.kubernetes.io/name: toolcrib
    app.kubernetes.io/instance: "toolcrib"
    app.kubernetes.io/version: "0.2.0"
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: toolcrib
      app.kubernetes.io/instance: "toolcrib"
---
apiVersion: v1
kind: Service
metadata:
  name: toolcrib
  namespace: "toolcrib-system"
  labels:
    app.kubernetes.io/name: toolcrib
    app.kubernetes.io/instance: "toolcrib"
    app.kubernetes.io/version: "0.2.0"
spec:
  selector:
    app.kubernetes.io/name: toolcrib
    app.kubernetes.io/instance: "toolcrib"
  ports:
  - {name: webhook, port: 443, targetPort: webhook, protocol: TCP}
  - {name: tls-sessions, port: 8444, targetPort: sessions, protocol: TCP}
  - {name: metrics, port: 8080, targetPort: metrics, protocol: TCP}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: toolcrib
  namespace: "toolcrib-system"
  labels:
    app.kubernetes.io/name: toolcrib
    app.kubernetes.io/instance: "toolcrib"
    app.kubernetes.io/version: "0.2.0"
spec:
  replicas: 2
  strategy:
    # Labelled pods cannot be made while no replica is ready.
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels:
      app.kubernetes.io/name: toolcrib
      app.kubernetes.io/instance: "toolcrib"
  template:
    metadata:
      labels:
        app.kubernetes.io/instance: toolcrib
        app.kubernetes.io/name: toolcrib
        app.kubernetes.io/version: 0.2.0
      annotations:
        toolcrib.dev/image: toolcrib:0.2.0
    spec:
      serviceAccountName: toolcrib
      enableServiceLinks: false
      nodeSelector:
        kubernetes.io/os: linux
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
      - maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
        labelSelector:
          matchLabels:
            app.kubernetes.io/name: toolcrib
            app.kubernetes.io/instance: "toolcrib"
      containers:
      - name: operator
        image: "toolcrib:0.2.0"
        imagePullPolicy: IfNotPresent
        command: [/usr/local/bin/toolcrib-operator]
        args:
        - --name=toolcrib
        - --namespace=$(POD_NAMESPACE)
        - --leader-elect
        - --image=$(TOOLCRIB_IMAGE)
        - --image-pull-policy=IfNotPresent
        - --webhook-listen=:10250
        - --metrics-listen=:8080
        - --health-listen=:8081
        - --log-level=info
        env:
        - name: POD_NAMESPACE
          valueFrom:
            fieldRef: {fieldPath: metadata.namespace}
        - name: TOOLCRIB_IMAGE
          valueFrom:
            fieldRef: {fieldPath: "metadata.annotations['toolcrib.dev/image']"}
        # The heap is nearly all long-lived, so collecting early costs little and keeps the pod small.
        - {name: GOGC, value: "40"}
        - name: GOMEMLIMIT
          valueFrom:
            resourceFieldRef: {resource: limits.memory, divisor: "1"}
        ports:
        - {name: webhook, containerPort: 10250}
        - {name: metrics, containerPort: 8080}
        - {name: sessions, containerPort: 8444}
        - {name: health, containerPort: 8081}
        startupProbe:
          httpGet: {path: /healthz, port: health}
          periodSeconds: 1
          failureThreshold: 120
        readinessProbe:
          httpGet: {path: /readyz, port: health}
          periodSeconds: 2
          timeoutSeconds: 5
        livenessProbe:
          httpGet: {path: /healthz, port: health}
          periodSeconds: 20
          timeoutSeconds: 5
        lifecycle:
          # API servers go on calling the webhook until they see the endpoint go.
          preStop:
            sleep: {seconds: 3}
        resources:
          limits:
            memory: 1Gi
          requests:
            cpu: 100m
            memory: 128Mi
        terminationMessagePolicy: FallbackToLogsOnError
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
