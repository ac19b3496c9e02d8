# For a publisher of wheels: build the cells that have none, and test each against its description.
# It expects whlfit's wheel in tools/, and a build.sh of your own that leaves a wheel in dist/.
name: Missing wheels
on: workflow_dispatch

jobs:
  plan:
    runs-on: ubuntu-latest
    outputs:
      matrix: ${{ steps.matrix.outputs.matrix }}
    env:
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/checkout@v4
      - run: pipx install tools/whlfit-*.whl
      - run: whlfit index matrix flash-attn --missing --json > missing.json
      - id: matrix
        run: echo "matrix=$(jq -c '{include}' missing.json)" >> "$GITHUB_OUTPUT"

  build:
    needs: plan
    runs-on: ubuntu-22.04
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(needs.plan.outputs.matrix) }}
    steps:
      - uses: actions/checkout@v4
      - run: pipx install tools/whlfit-*.whl
      - run: ./build.sh ${{ matrix.python }} ${{ matrix.torch }} ${{ matrix.cuda }}
      - run: whlfit check dist/*.whl --strict --python-version ${{ matrix.python }} --torch ${{ matrix.torch }}+${{ matrix.channel }} --glibc 2.35 --gpu A100
