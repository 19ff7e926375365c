servers:
  units:
    auth: anonymous
    sources:
      - module: units
