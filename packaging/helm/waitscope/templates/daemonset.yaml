{{- if and .Values.userFrames (not .Values.hostPID) }}
{{- fail "userFrames needs hostPID, to find other pods' processes: set both, or userFrames=false too" }}
{{- end }}
{{- $flights := .Values.flightRecorder }}
{{- $readOnly := dict }}
{{- if .Values.names }}
{{- $readOnly = merge $readOnly (dict "pod-logs" "/var/log/pods" "container-logs" "/var/log/containers") }}
{{- end }}
{{- if .Values.cgroups }}{{ $readOnly = set $readOnly "cgroups" "/sys/fs/cgroup" }}{{ end }}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  {{- include "waitscope.metadata" (list . dict) | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "waitscope.selector" . | nindent 6 }}
  updateStrategy:
    rollingUpdate: {maxUnavailable: 10%}
  template:
    metadata:
      labels:
        {{- include "waitscope.selector" . | nindent 8 }}
        {{- with .Values.podLabels }}{{ toYaml . | nindent 8 }}{{ end }}
      {{- with .Values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      hostPID: {{ .Values.hostPID }}
      {{- range $key := list "imagePullSecrets" "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
      {{- with get $.Values $key }}
      {{ $key }}: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- end }}
      containers:
        - name: waitscope
          image: {{ printf "%s:%v" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - serve
            - --listen=:{{ .Values.port }}
            {{- if $flights.enabled }}
            {{- range $flag, $value := dict "flight-dir" $flights.folder "trigger" $flights.trigger "flight-window" $flights.window "flight-max-size" $flights.maxSize }}
            {{- if $value }}
            - {{ printf "--%s=%s" $flag $value | quote }}
            {{- end }}
            {{- end }}
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          ports:
            - {name: metrics, containerPort: {{ .Values.port }}}
          # A restart loses the counters and the window, so a node that is merely overloaded must not cause one.
          startupProbe: {httpGet: {path: /healthz, port: metrics}, periodSeconds: 2, timeoutSeconds: 5, failureThreshold: 90}
          readinessProbe: {httpGet: {path: /healthz, port: metrics}, periodSeconds: 15, timeoutSeconds: 10}
          livenessProbe: {httpGet: {path: /healthz, port: metrics}, periodSeconds: 30, timeoutSeconds: 10, failureThreshold: 4}
          terminationMessagePolicy: FallbackToLogsOnError
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            # Kubernetes gives no other user the capabilities that it adds.
            runAsUser: 0
            privileged: false
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            seccompProfile: {type: RuntimeDefault}
            capabilities:
              drop: [ALL]
              add: [BPF, PERFMON{{ if .Values.userFrames }}, SYS_PTRACE, DAC_READ_SEARCH{{ end }}]
            {{- if .Values.userFrames }}
            appArmorProfile: {type: Unconfined}
            {{- end }}
          {{- if or $readOnly $flights.enabled }}
          volumeMounts:
            {{- range $name, $path := $readOnly }}
            - {name: {{ $name }}, mountPath: {{ $path }}, readOnly: true}
            {{- end }}
            {{- if $flights.enabled }}
            - {name: flights, mountPath: {{ quote $flights.folder }}}
            {{- end }}
      volumes:
        {{- range $name, $path := $readOnly }}
        - {name: {{ $name }}, hostPath: {path: {{ $path }}, type: Directory}}
        {{- end }}
        {{- if $flights.enabled }}
        - {name: flights, hostPath: {path: {{ quote $flights.folder }}, type: DirectoryOrCreate}}
        {{- end }}
          {{- end }}
