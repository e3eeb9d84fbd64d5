# Has kubernetes.yaml speak HTTPS, with the certificate in the secret `site-tls`.
spec:
  template:
    spec:
      volumes:
        - name: tls
          secret:
            secretName: site-tls
      containers:
        - name: lastcall
          # The whole folder: a file that is mounted with subPath is never renewed.
          volumeMounts:
            - name: tls
              mountPath: /tls
          env:
            - name: TLS_CERT
              value: /tls/tls.crt
            - name: TLS_KEY
              value: /tls/tls.key
