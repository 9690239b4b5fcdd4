apiVersion: v2
name: orders
version: 0.1.0
description: The CRDs and webhooks of the orders operator and, if the value image is set, the operator itself.
