# Gates merge requests of C++ kernels on a GPU runner. Include it from .gitlab-ci.yml, and set the runner's tag and CONFIG.
gpu-gate:
  tags: [gpu]
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  interruptible: true
  variables:
    CONFIG: configs/smoke.json
    CUDAARCHS: native
  script:
    # A merged-results pipeline builds on the target branch's tip, and names it. Others build on the merge base.
    - git fetch --depth 1 origin "${CI_MERGE_REQUEST_TARGET_BRANCH_SHA:-$CI_MERGE_REQUEST_DIFF_BASE_SHA}"
    - mkdir build-baseline && git archive FETCH_HEAD | tar -x -C build-baseline
    - build-baseline/dev run --version
    - ./dev run gate "$CONFIG" --device cuda --baseline build-baseline/build/bin/assay
  after_script:
    - build/bin/assay export assay-report.json --format junit --out assay-junit.xml
    - build/bin/assay export assay-baseline.json assay-report.json --format html --out assay-report.html
  artifacts:
    when: always
    paths: [assay-*]
    reports:
      junit: assay-junit.xml
