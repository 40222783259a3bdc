# The three production services, as static binaries. From the repository's root:
#   docker build -f deploy/Dockerfile --build-arg VERSION=v1.0.0 -t questlog .
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH VERSION
RUN --mount=type=cache,target=/root/.cache/go-build \
    CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath \
    -ldflags "-s -w -X github.com/questlog/questlog/internal/app/version.stamped=$VERSION" \
    -o /out/ ./cmd/ingest ./cmd/learner ./cmd/report
RUN mkdir /state

FROM gcr.io/distroless/static-debian12:nonroot
COPY --from=build /out/ /usr/local/bin/
COPY LICENSE /usr/share/doc/questlog/LICENSE
# A new volume at this path takes its owner from the image.
COPY --from=build --chown=65532:65532 /state /var/lib/questlog
# A service refuses this address until it has keys.
ENV QUESTLOG_LISTEN=:8080
EXPOSE 8080
USER 65532:65532
# Or learner, or report.
CMD ["ingest"]
