servers:
  sums:
    auth: anonymous
    sources:
      - module: sample
