# From the top of the checkout:
#
#   docker build -f deploy/docker/Dockerfile -t shoal .

FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN mkdir -p bin/data && CGO_ENABLED=0 go build -trimpath -ldflags=-s -o bin/shoal ./cmd/shoal

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /src/bin/shoal /usr/bin/shoal
COPY --from=build --chown=10001:10001 /src/bin/data /data
USER 10001:10001
WORKDIR /data
VOLUME /data
# Protected mode keeps other hosts out until SHOAL_REQUIREPASS is set.
ENV SHOAL_BIND="* -::*" SHOAL_HTTP_PORT=9121
# Clients, the usual SHOAL_PROXY_PORT, the cluster bus, and HTTP.
EXPOSE 6379 6380 16379 9121
ENTRYPOINT ["shoal"]
CMD ["server"]
