# The image for `llmaz-migrate job`. No container engine has built this file yet: see docs/in-cluster.md.
ARG BASE=python:3.13-slim
ARG HELM=alpine/helm:3.19.0
# For its kustomize, which a HelmRelease's postRenderers need.
ARG KUBECTL=registry.k8s.io/kubectl:v1.34.1

FROM ${HELM} AS helm
FROM ${KUBECTL} AS kubectl

FROM ${BASE} AS build
WORKDIR /source
COPY . .
RUN python -m venv /opt/llmaz-migrate \
 && /opt/llmaz-migrate/bin/pip install --no-cache-dir --constraint requirements.lock .

FROM ${BASE}
COPY --from=build /opt/llmaz-migrate /opt/llmaz-migrate
COPY --from=helm /usr/bin/helm /usr/local/bin/helm
COPY --from=kubectl /bin/kubectl /usr/local/bin/kubectl
ENV PATH=/opt/llmaz-migrate/bin:$PATH
# By number, or a kubelet cannot tell that it is not root.
USER 65532:65532
ENTRYPOINT ["llmaz-migrate"]
