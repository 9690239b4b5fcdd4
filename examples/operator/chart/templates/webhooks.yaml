{{- range $kind, $path := dict "Mutating" "mutate" "Validating" "validate" }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: {{ $kind }}WebhookConfiguration
metadata:
  name: orders
webhooks:
  - name: orders.example.test
    admissionReviewVersions: [v1]
    sideEffects: None
    # The most that Kubernetes allows, and so the longest stay at a breakpoint in a webhook.
    timeoutSeconds: 30
    rules:
      - { apiGroups: [example.test], apiVersions: [v1], resources: [orders], operations: [CREATE, UPDATE] }
    clientConfig:
      caBundle: {{ $.Values.caBundle }}
      service: { namespace: {{ $.Release.Namespace }}, name: orders, path: /{{ $path }}/orders }
{{- end }}
