apiVersion: v1
kind: Service
metadata:
  name: postern
spec:
  selector:
    app.kubernetes.io/name: postern
  ports:
    - name: http
      port: 80
      targetPort: http
