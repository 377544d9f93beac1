name: Image
on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:
permissions:
  contents: read
  packages: write
jobs:
  build:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - run: docker build --tag llmaz-migrate .
      - name: It has the tool, Helm and kubectl
        run: |
          docker run --rm llmaz-migrate --version
          docker run --rm --entrypoint helm llmaz-migrate version
          docker run --rm --entrypoint kubectl llmaz-migrate version --client
      - name: Publish it
        if: startsWith(github.ref, 'refs/tags/')
        env:
          TOKEN: ${{ github.token }}
        run: |
          image="ghcr.io/${GITHUB_REPOSITORY,,}:${GITHUB_REF_NAME#v}"
          echo "$TOKEN" | docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin
          docker tag llmaz-migrate "$image"
          docker push "$image"
