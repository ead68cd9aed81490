# Gates merge requests with a pytest suite on a GPU runner. Include it from .gitlab-ci.yml, and set the runner's tag,
# and an image or a `before_script` that has Assay and the suite's packages.
gpu-gate:
  tags: [gpu]
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  interruptible: true
  script:
    # A merged-results pipeline builds on the target branch's tip, and names it. Others build on the merge base.
    - git fetch --depth 1 origin "${CI_MERGE_REQUEST_TARGET_BRANCH_SHA:-$CI_MERGE_REQUEST_DIFF_BASE_SHA}"
    - pytest --assay-gate FETCH_HEAD --junitxml assay-junit.xml
  after_script:
    - assay export assay-baseline.json assay-report.json --format html --out assay-report.html
  artifacts:
    when: always
    paths: [assay-*]
    reports:
      junit: assay-junit.xml
