{{- if .Values.image }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: orders
spec:
  selector:
    matchLabels: { app: orders }
  template:
    metadata:
      labels: { app: orders }
    spec:
      serviceAccountName: orders
      containers:
        - name: operator
          image: {{ .Values.image }}
          env:
            # In this mode one process serves the webhooks and reconciles.
            - { name: PEPR_MODE, value: dev }
            - { name: PEPR_API_PATH, value: orders }
            - { name: PORT, value: '8443' }
          readinessProbe:
            httpGet: { scheme: HTTPS, port: 8443, path: /healthz }
            periodSeconds: 1
          volumeMounts:
            - { name: certificate, mountPath: /etc/certs }
      volumes:
        - { name: certificate, secret: { secretName: {{ .Values.secretName }} } }
---
apiVersion: v1
kind: Service
metadata:
  name: orders
spec:
  selector: { app: orders }
  ports:
    - { port: 443, targetPort: 8443 }
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: orders
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: orders
rules:
  - { apiGroups: [example.test], resources: [orders, orders/status], verbs: [list, watch, patch] }
  - { apiGroups: [''], resources: [configmaps], verbs: [create, patch, delete] }
  - { apiGroups: [pepr.dev], resources: [peprstores], verbs: [get, list, watch, create, patch] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: orders
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: orders }
subjects:
  - { kind: ServiceAccount, name: orders, namespace: {{ .Release.Namespace }} }
{{- end }}
