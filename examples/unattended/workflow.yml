# For GitHub Actions: save as .github/workflows/model.yml in the repository that holds the data.
name: model
on: [push, pull_request]
jobs:
  smoke-test:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          submodules: true # textclf's source is the submodule vendor/textclf
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: pip install ./vendor/textclf
      - run: textclf train data/history.jsonl -o router.tclf
      - run: bash smoke_test.sh router.tclf data/gold.jsonl gates.xml
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: gates
          path: gates.xml
