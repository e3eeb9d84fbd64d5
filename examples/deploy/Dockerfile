# From the top of the checkout: docker build -f examples/deploy/Dockerfile -t lastcall:0.2.0 .
FROM rust:1-bookworm AS build
WORKDIR /src
COPY . .
# As `make static`.
RUN RUSTFLAGS="-C target-feature=+crt-static" cargo build --profile static --bin lastcall --features tls

FROM scratch
COPY --from=build /src/target/static/lastcall /lastcall
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/ca-certificates.crt
# By number, as there is no /etc/passwd.
USER 65534:65534
# The default is loopback, which nothing outside the container can reach. LISTEN would do too,
# but it would override the PORT that a hosting platform injects.
ENV LISTEN_HOST=0.0.0.0
EXPOSE 3800
# The probe gives up after 3 s, in time to say why.
HEALTHCHECK --interval=10s --timeout=5s CMD ["/lastcall", "probe"]
# Exec form: the server is PID 1 and gets SIGTERM itself, with no shell in between.
ENTRYPOINT ["/lastcall"]
# The folder to serve. Mount it, or COPY it in an image that is built on this one.
CMD ["/srv/www"]
