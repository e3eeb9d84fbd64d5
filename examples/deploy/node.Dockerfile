# In your application's folder, after `npm ci`: docker build -f node.Dockerfile -t my-app:1 .
FROM node:22-slim
COPY --from=lastcall:0.2.0 /lastcall /usr/local/bin/lastcall
WORKDIR /app
COPY . .
# The user `node`. Kubernetes needs the number to see that it is not root.
USER 1000:1000
# Every path on port 3800 is the application's, so the health check needs a port of its own.
ENV LISTEN_HOST=0.0.0.0 STATUS_LISTEN=http://:9090
EXPOSE 3800
HEALTHCHECK --interval=10s --timeout=5s CMD ["lastcall", "probe"]
ENTRYPOINT ["lastcall", "run", "--"]
CMD ["node", "app.js"]
