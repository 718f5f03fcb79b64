# Each alert has an entry in docs/runbook.md, and a firing and a silent case in alerts_test.yml.
groups:
  - name: streamnb-model
    rules:
      # The fall must also be wider than the margin, which is wide while labels are few.
      - alert: StreamnbAccuracyFalling
        expr: |
          (
            avg_over_time(max by (name, output) (streamnb_accuracy_ratio)[1d:5m])
            - max by (name, output) (streamnb_accuracy_ratio)
          ) > clamp_min(max by (name, output) (streamnb_accuracy_margin_ratio), 0.05)
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.name }}{{ with $labels.output }} ({{ . }}){{ end }}: accuracy is over 5 points below its average for the day."
          runbook: docs/runbook.md#streamnbaccuracyfalling

      - alert: StreamnbBelowBaseline
        expr: |
          max by (name, output) (streamnb_accuracy_ratio + streamnb_accuracy_margin_ratio)
            < max by (name, output) (streamnb_baseline_accuracy_ratio)
          and max by (name, output) (streamnb_scored_labels) >= 200
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.name }}{{ with $labels.output }} ({{ . }}){{ end }}: always giving the commonest label would be more accurate."
          runbook: docs/runbook.md#streamnbbelowbaseline

      # An audit is a small sample, so the shortfall must be over two standard errors.
      - alert: StreamnbTargetMissed
        expr: |
          max by (name, output, label) (
            streamnb_target_precision_ratio - streamnb_achieved_precision_ratio
            > 2 * sqrt(
              streamnb_target_precision_ratio * (1 - streamnb_target_precision_ratio)
              / (streamnb_target_scored_labels >= 30)
            )
          )
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.name }}{{ with $labels.output }} ({{ . }}){{ end }}: certain predictions{{ with $labels.label }} of {{ . }}{{ end }} miss their target."
          runbook: docs/runbook.md#streamnbtargetmissed

      - alert: StreamnbDrift
        expr: sum by (name, output) (increase(streamnb_drift_events_total{kind="errors"}[15m])) > 0
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.name }}{{ with $labels.output }} ({{ . }}){{ end }}: errors have risen."
          runbook: docs/runbook.md#streamnbdrift

      - alert: StreamnbInputDrift
        expr: sum by (name, kind) (increase(streamnb_drift_events_total{kind!="errors"}[15m])) > 0
        labels:
          severity: info
        annotations:
          summary: "{{ $labels.name }}: the messages have changed ({{ $labels.kind }})."
          runbook: docs/runbook.md#streamnbinputdrift

      # About one ordinary message in twenty is unfamiliar.
      - alert: StreamnbUnfamiliarTraffic
        expr: max by (name, output) (streamnb_unfamiliar_ratio) > 0.2
        for: 15m
        labels:
          severity: info
        annotations:
          summary: "{{ $labels.name }}{{ with $labels.output }} ({{ . }}){{ end }}: over a fifth of the messages are unlike what was learnt."
          runbook: docs/runbook.md#streamnbunfamiliartraffic

      # Corrections alone give no accuracy, so no other alert would tell of a fall.
      - alert: StreamnbCorrectionsRising
        expr: |
          max by (name, output) (streamnb_corrected_ratio)
            > avg_over_time(max by (name, output) (streamnb_corrected_ratio)[1d:5m]) + 0.05
          unless on (name, output) streamnb_accuracy_ratio
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.name }}{{ with $labels.output }} ({{ . }}){{ end }}: more predictions are being corrected than earlier today."
          runbook: docs/runbook.md#streamnbcorrectionsrising

  - name: streamnb-feedback
    rules:
      - alert: StreamnbFeedbackStopped
        expr: |
          sum by (name) (increase(streamnb_lessons_total{origin=~"feedback|message"}[1h])) == 0
          and sum by (name) (increase(streamnb_lessons_total{origin=~"feedback|message"}[1d])) > 0
          and sum by (name) (increase(streamnb_messages_total[1h])) >= 100
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.name }}: messages are coming, but no label has for an hour."
          runbook: docs/runbook.md#streamnbfeedbackstopped

      # A label with the wrong id waits out the whole feedback window before it expires, so a
      # growing queue is the early sign.
      - alert: StreamnbFeedbackNotJoining
        expr: |
          max by (name) (streamnb_labels_waiting)
            - min_over_time(max by (name) (streamnb_labels_waiting)[30m:1m])
            + sum by (name) (increase(streamnb_feedback_total{outcome="expired"}[30m]))
          > 20 + 0.1 * sum by (name) (increase(streamnb_lessons_total{origin="feedback"}[30m]))
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.name }}: labels are not finding their messages."
          runbook: docs/runbook.md#streamnbfeedbacknotjoining

  - name: streamnb-service
    rules:
      # The learner's own inputs wait while it writes the log again: see StreamnbLearningPaused.
      - alert: StreamnbLagGrowing
        expr: |
          sum by (name, input) (streamnb_lag_records) > 1000
          and sum by (name, input) (streamnb_lag_records)
            > sum by (name, input) (streamnb_lag_records offset 5m)
          unless on (name, input) (
            streamnb_lag_records{input=~"feedback|seen"} and on (name) streamnb_rewriting == 1
          )
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.name }}: falling further behind on {{ $labels.input }}."
          runbook: docs/runbook.md#streamnblaggrowing

      - alert: StreamnbDeadLetters
        expr: sum by (name, reason) (increase(streamnb_dead_letters_total[10m])) > 0
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.name }}: records were dead-lettered as {{ $labels.reason }}."
          runbook: docs/runbook.md#streamnbdeadletters

      # A model that has not changed needs no new checkpoint, however old the last one is.
      # A worker that is replaying has no whole model to save.
      - alert: StreamnbCheckpointStale
        expr: |
          streamnb_model_version > 0
          unless streamnb_model_version == streamnb_checkpoint_model_version
          unless time() - streamnb_checkpoint_timestamp_seconds < 600
          unless streamnb_replaying == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.name }}: {{ $labels.instance }} is not saving its model."
          runbook: docs/runbook.md#streamnbcheckpointstale

      # Workers that are gone leave no series, so names are remembered for a day. After that, or
      # if no worker was ever scraped, the alert has no name.
      - alert: StreamnbNoLearner
        expr: |
          (
            group by (name) (last_over_time(streamnb_learner[1d]))
            unless group by (name) (streamnb_learner == 1 and streamnb_ready == 1)
          )
          or absent_over_time(streamnb_learner[1d])
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "{{ or $labels.name \"streamnb\" }}: no worker is learning."
          runbook: docs/runbook.md#streamnbnolearner

      # The learner goes on predicting meanwhile, so it stays ready and no other alert would tell.
      - alert: StreamnbLearningPaused
        expr: |
          avg_over_time(
            max by (name) (streamnb_rewriting + streamnb_replaying * streamnb_learner)[30m:1m]
          ) > 0.5
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.name }}: labels wait while the log is rewritten or replayed."
          runbook: docs/runbook.md#streamnblearningpaused

      - alert: StreamnbTrimRefused
        expr: max by (name) (streamnb_untrimmed_topics) > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.name }}: Kafka refuses to delete old text."
          runbook: docs/runbook.md#streamnbtrimrefused

      - alert: StreamnbWorkerNotReady
        expr: avg_over_time(streamnb_ready[5m]) < 0.5
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.name }}: {{ $labels.instance }} is mostly not predicting."
          runbook: docs/runbook.md#streamnbworkernotready
