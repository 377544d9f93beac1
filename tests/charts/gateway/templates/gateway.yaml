apiVersion: v1
kind: ConfigMap
metadata: {name: gateway}
data: {port: "80"}
---
apiVersion: v1
kind: Service
metadata: {name: gateway}
spec:
  ports: [{port: 80}]
---
apiVersion: gateway.example.com/v1
kind: Route
metadata: {name: default}
