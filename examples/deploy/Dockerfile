# From the top of the checkout: docker build -f examples/deploy/Dockerfile -t lastcall:0.1.0 .
FROM rust:1-bookworm AS build
WORKDIR /src
COPY . .
RUN make static

FROM scratch
COPY --from=build /src/target/static/lastcall /lastcall
# By number, as there is no /etc/passwd.
USER 65534:65534
# The default is loopback, which nothing outside the container can reach.
ENV LISTEN=0.0.0.0:3800
EXPOSE 3800
# The probe gives up after 3 s, in time to say why.
HEALTHCHECK --interval=10s --timeout=5s CMD ["/lastcall", "probe"]
# Exec form: the server is PID 1 and gets SIGTERM itself, with no shell in between.
ENTRYPOINT ["/lastcall"]
