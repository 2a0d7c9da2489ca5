# The same contents as `make image`, for pipelines that want a Dockerfile.
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETARCH
ENV CGO_ENABLED=0 GOOS=linux GOARCH=$TARGETARCH
RUN go build -ldflags="-s -w" -o /out/manager . && \
    go build -ldflags="-s -w" -o /out/host-helper ./cmd/host-helper

FROM scratch
COPY --from=build /out/manager /manager
COPY --from=build /out/host-helper /host-helper
USER 65532:65532
WORKDIR /
ENTRYPOINT ["/manager"]
