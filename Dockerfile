FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH VERSION=dev
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH \
    go build -trimpath -ldflags "-s -w -X main.release=$VERSION" -o /outbox-relay ./cmd/outbox-relay

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
# For expressions that name a time zone.
COPY --from=build /usr/local/go/lib/time/zoneinfo.zip /
COPY --from=build /outbox-relay /usr/local/bin/
ENV PATH=/usr/local/bin ZONEINFO=/zoneinfo.zip OUTBOX_CONFIG=/etc/outbox-relay/relay.yaml
USER 65532:65532
ENTRYPOINT ["outbox-relay"]
CMD ["run"]
