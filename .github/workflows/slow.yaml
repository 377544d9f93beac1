name: Slow tests
on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:
permissions:
  contents: read
jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 180
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - name: Allow user namespaces, which give the real kube-scheduler its pod's host name
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - name: Install the registry that the tests start on loopback
        run: |
          sudo apt-get update --quiet
          sudo apt-get install --quiet --yes --no-install-recommends docker-registry
          sudo systemctl disable --now docker-registry
      - run: scripts/test -m slow
