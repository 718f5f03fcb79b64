# promtool test rules deploy/prometheus/alerts_test.yml
# In each test only the model named "bad" should alert.
rule_files:
  - alerts.yml
evaluation_interval: 1m

tests:
  - name: accuracy falls, also across a change of learner; a dip or a few labels is no alert
    interval: 1m
    input_series:
      - {series: 'streamnb_accuracy_ratio{name="bad", instance="a"}', values: 0.9x60 stale}
      - {series: 'streamnb_accuracy_ratio{name="bad", instance="b"}', values: _x61 0.7x30}
      - {series: 'streamnb_accuracy_margin_ratio{name="bad"}', values: 0.03x90}
      - {series: 'streamnb_accuracy_ratio{name="dip"}', values: 0.9x60 0.87x30}
      - {series: 'streamnb_accuracy_margin_ratio{name="dip"}', values: 0.01x90}
      - {series: 'streamnb_accuracy_ratio{name="few"}', values: 0.9x60 0.7x30}
      - {series: 'streamnb_accuracy_margin_ratio{name="few"}', values: 0.2x90}
    alert_rule_test:
      - {alertname: StreamnbAccuracyFalling, eval_time: 65m, exp_alerts: []}
      - alertname: StreamnbAccuracyFalling
        eval_time: 75m
        exp_alerts:
          - exp_labels: {name: bad, severity: warning}
            exp_annotations:
              summary: "bad: accuracy is over 5 points below its average for the day."
              runbook: docs/runbook.md#streamnbaccuracyfalling

  - name: one output falls behind a better one, and is named
    interval: 1m
    input_series:
      - {series: 'streamnb_accuracy_ratio{name="bad", output=""}', values: 0.95x90}
      - {series: 'streamnb_accuracy_margin_ratio{name="bad", output=""}', values: 0.03x90}
      - {series: 'streamnb_accuracy_ratio{name="bad", output="priority"}', values: 0.9x60 0.7x30}
      - {series: 'streamnb_accuracy_margin_ratio{name="bad", output="priority"}', values: 0.03x90}
    alert_rule_test:
      - alertname: StreamnbAccuracyFalling
        eval_time: 75m
        exp_alerts:
          - exp_labels: {name: bad, output: priority, severity: warning}
            exp_annotations:
              summary: "bad (priority): accuracy is over 5 points below its average for the day."
              runbook: docs/runbook.md#streamnbaccuracyfalling

  - name: below the baseline; a stream with one class only equals it
    interval: 1m
    input_series:
      - {series: 'streamnb_accuracy_ratio{name="bad"}', values: 0.9x10 0.6x40}
      - {series: 'streamnb_baseline_accuracy_ratio{name="bad"}', values: 0.7x50}
      - {series: 'streamnb_scored_labels{name="bad"}', values: 1000x50}
      - {series: 'streamnb_accuracy_margin_ratio{name="bad"}', values: 0.03x50}
      - {series: 'streamnb_accuracy_ratio{name="close"}', values: 0.68x50}
      - {series: 'streamnb_accuracy_margin_ratio{name="close"}', values: 0.03x50}
      - {series: 'streamnb_baseline_accuracy_ratio{name="close"}', values: 0.7x50}
      - {series: 'streamnb_scored_labels{name="close"}', values: 1000x50}
      - {series: 'streamnb_accuracy_ratio{name="one-class"}', values: 1x50}
      - {series: 'streamnb_accuracy_margin_ratio{name="one-class"}', values: 0.002x50}
      - {series: 'streamnb_baseline_accuracy_ratio{name="one-class"}', values: 1x50}
      - {series: 'streamnb_scored_labels{name="one-class"}', values: 1000x50}
    alert_rule_test:
      - {alertname: StreamnbBelowBaseline, eval_time: 35m, exp_alerts: []}
      - alertname: StreamnbBelowBaseline
        eval_time: 45m
        exp_alerts:
          - exp_labels: {name: bad, severity: warning}
            exp_annotations:
              summary: "bad: always giving the commonest label would be more accurate."
              runbook: docs/runbook.md#streamnbbelowbaseline

  - name: much of the traffic is unfamiliar; the usual share or a short wave is no alert
    interval: 1m
    input_series:
      - {series: 'streamnb_unfamiliar_ratio{name="bad"}', values: 0.05x10 0.4x30}
      - {series: 'streamnb_unfamiliar_ratio{name="usual"}', values: 0.06x40}
      - {series: 'streamnb_unfamiliar_ratio{name="wave"}', values: 0.05x20 0.6x8 0.05x10}
    alert_rule_test:
      - {alertname: StreamnbUnfamiliarTraffic, eval_time: 20m, exp_alerts: []}
      - alertname: StreamnbUnfamiliarTraffic
        eval_time: 28m
        exp_alerts:
          - exp_labels: {name: bad, severity: info}
            exp_annotations:
              summary: "bad: over a fifth of the messages are unlike what was learnt."
              runbook: docs/runbook.md#streamnbunfamiliartraffic

  - name: corrections rise; it is no alert if they are steady, or if the accuracy is known
    interval: 1m
    input_series:
      - {series: 'streamnb_corrected_ratio{name="bad"}', values: 0.1x60 0.3x30}
      - {series: 'streamnb_corrected_ratio{name="steady"}', values: 0.3x90}
      - {series: 'streamnb_corrected_ratio{name="known"}', values: 0.1x60 0.3x30}
      - {series: 'streamnb_accuracy_ratio{name="known"}', values: 0.7x90}
    alert_rule_test:
      - {alertname: StreamnbCorrectionsRising, eval_time: 65m, exp_alerts: []}
      - alertname: StreamnbCorrectionsRising
        eval_time: 75m
        exp_alerts:
          - exp_labels: {name: bad, severity: warning}
            exp_annotations:
              summary: "bad: more predictions are being corrected than earlier today."
              runbook: docs/runbook.md#streamnbcorrectionsrising

  - name: a target is missed, overall or for a class; a shortfall within chance is no alert
    interval: 1m
    input_series:
      - {series: 'streamnb_target_precision_ratio{name="bad"}', values: 0.95x40}
      - {series: 'streamnb_achieved_precision_ratio{name="bad"}', values: 0.96x10 0.9x30}
      - {series: 'streamnb_target_scored_labels{name="bad"}', values: 400x40}
      - {series: 'streamnb_target_precision_ratio{name="bad", label="spam"}', values: 0.995x40}
      - {series: 'streamnb_achieved_precision_ratio{name="bad", label="spam"}', values: 1x10 0.97x30}
      - {series: 'streamnb_target_scored_labels{name="bad", label="spam"}', values: 200x40}
      - {series: 'streamnb_target_precision_ratio{name="met"}', values: 0.95x40}
      - {series: 'streamnb_achieved_precision_ratio{name="met"}', values: 0.96x40}
      - {series: 'streamnb_target_scored_labels{name="met"}', values: 400x40}
      - {series: 'streamnb_target_precision_ratio{name="chance"}', values: 0.95x40}
      - {series: 'streamnb_achieved_precision_ratio{name="chance"}', values: 0.92x40}
      - {series: 'streamnb_target_scored_labels{name="chance"}', values: 60x40}
      - {series: 'streamnb_target_precision_ratio{name="few"}', values: 0.95x40}
      - {series: 'streamnb_achieved_precision_ratio{name="few"}', values: 0.6x40}
      - {series: 'streamnb_target_scored_labels{name="few"}', values: 10x40}
    alert_rule_test:
      - {alertname: StreamnbTargetMissed, eval_time: 20m, exp_alerts: []}
      - alertname: StreamnbTargetMissed
        eval_time: 30m
        exp_alerts:
          - exp_labels: {name: bad, severity: warning}
            exp_annotations:
              summary: "bad: certain predictions miss their target."
              runbook: docs/runbook.md#streamnbtargetmissed
          - exp_labels: {name: bad, label: spam, severity: warning}
            exp_annotations:
              summary: "bad: certain predictions of spam miss their target."
              runbook: docs/runbook.md#streamnbtargetmissed

  - name: drift fires for 15 minutes; a restart that resets the counter is no drift
    interval: 1m
    input_series:
      - {series: 'streamnb_drift_events_total{name="bad", kind="errors"}', values: 0x10 1x30}
      - {series: 'streamnb_drift_events_total{name="bad", kind="class_shift"}', values: 0x20 1x20}
      - {series: 'streamnb_drift_events_total{name="restarted", kind="errors"}', values: 3x10 0x30}
    alert_rule_test:
      - {alertname: StreamnbDrift, eval_time: 10m, exp_alerts: []}
      - alertname: StreamnbDrift
        eval_time: 12m
        exp_alerts:
          - exp_labels: {name: bad, severity: warning}
            exp_annotations:
              summary: "bad: errors have risen."
              runbook: docs/runbook.md#streamnbdrift
      - {alertname: StreamnbDrift, eval_time: 30m, exp_alerts: []}
      - {alertname: StreamnbInputDrift, eval_time: 12m, exp_alerts: []}
      - alertname: StreamnbInputDrift
        eval_time: 22m
        exp_alerts:
          - exp_labels: {name: bad, kind: class_shift, severity: info}
            exp_annotations:
              summary: "bad: the messages have changed (class_shift)."
              runbook: docs/runbook.md#streamnbinputdrift

  - name: feedback stops, and assumed labels do not hide it; a quiet or unlabelled stream is no alert
    interval: 1m
    input_series:
      - {series: 'streamnb_messages_total{name="bad"}', values: 0+100x120}
      - {series: 'streamnb_lessons_total{name="bad", origin="feedback"}', values: 0+10x30 300x90}
      - {series: 'streamnb_lessons_total{name="bad", origin="assumed"}', values: 0+90x120}
      - {series: 'streamnb_messages_total{name="quiet"}', values: 0+100x30 3000x90}
      - {series: 'streamnb_lessons_total{name="quiet", origin="feedback"}', values: 0+10x30 300x90}
      - {series: 'streamnb_messages_total{name="unlabelled"}', values: 0+100x120}
      - {series: 'streamnb_lessons_total{name="unlabelled", origin="feedback"}', values: 0x120}
    alert_rule_test:
      - {alertname: StreamnbFeedbackStopped, eval_time: 80m, exp_alerts: []}
      - alertname: StreamnbFeedbackStopped
        eval_time: 110m
        exp_alerts:
          - exp_labels: {name: bad, severity: warning}
            exp_annotations:
              summary: "bad: messages are coming, but no label has for an hour."
              runbook: docs/runbook.md#streamnbfeedbackstopped

  - name: labels pile up, or later expire as fast as they come; a steady queue is no alert
    interval: 1m
    input_series:
      - {series: 'streamnb_labels_waiting{name="bad"}', values: 0x20 0+10x30 300x70}
      - {series: 'streamnb_feedback_total{name="bad", outcome="expired"}', values: 0x51 10+10x70}
      - {series: 'streamnb_lessons_total{name="bad", origin="feedback"}', values: 0+5x120}
      - {series: 'streamnb_labels_waiting{name="early"}', values: 500x120}
      - {series: 'streamnb_feedback_total{name="early", outcome="expired"}', values: 0+1x120}
      - {series: 'streamnb_lessons_total{name="early", origin="feedback"}', values: 0+100x120}
    alert_rule_test:
      - {alertname: StreamnbFeedbackNotJoining, eval_time: 20m, exp_alerts: []}
      - alertname: StreamnbFeedbackNotJoining
        eval_time: 45m
        exp_alerts: &not-joining
          - exp_labels: {name: bad, severity: warning}
            exp_annotations:
              summary: "bad: labels are not finding their messages."
              runbook: docs/runbook.md#streamnbfeedbacknotjoining
      - {alertname: StreamnbFeedbackNotJoining, eval_time: 110m, exp_alerts: *not-joining}

  - name: lag grows over two workers; a backlog that drains, or waits for a rewrite, is no alert
    interval: 1m
    input_series:
      - {series: 'streamnb_lag_records{name="bad", input="messages", instance="a"}', values: 0+40x40}
      - {series: 'streamnb_lag_records{name="bad", input="messages", instance="b"}', values: 0+40x40}
      - {series: 'streamnb_lag_records{name="draining", input="messages"}', values: 90000-1000x40}
      - {series: 'streamnb_rewriting{name="bad"}', values: 1x40}
      - {series: 'streamnb_lag_records{name="bad", input="feedback"}', values: 0+900x40}
    alert_rule_test:
      - {alertname: StreamnbLagGrowing, eval_time: 15m, exp_alerts: []}
      - alertname: StreamnbLagGrowing
        eval_time: 25m
        exp_alerts:
          - exp_labels: {name: bad, input: messages, severity: warning}
            exp_annotations:
              summary: "bad: falling further behind on messages."
              runbook: docs/runbook.md#streamnblaggrowing

  - name: a new dead letter; old ones are no alert
    interval: 1m
    input_series:
      - {series: 'streamnb_dead_letters_total{name="bad", reason="invalid_json"}', values: 0x10 1x20}
      - {series: 'streamnb_dead_letters_total{name="old", reason="invalid_json"}', values: 7x30}
    alert_rule_test:
      - alertname: StreamnbDeadLetters
        eval_time: 12m
        exp_alerts:
          - exp_labels: {name: bad, reason: invalid_json, severity: warning}
            exp_annotations:
              summary: "bad: records were dead-lettered as invalid_json."
              runbook: docs/runbook.md#streamnbdeadletters
      - {alertname: StreamnbDeadLetters, eval_time: 25m, exp_alerts: []}

  - name: one worker stops saving and one never has; an idle, busy or replaying worker is no alert
    interval: 1m
    input_series:
      - {series: 'streamnb_model_version{name="bad", instance="a"}', values: 5+10x30}
      - {series: 'streamnb_checkpoint_model_version{name="bad", instance="a"}', values: 5x30}
      - {series: 'streamnb_checkpoint_timestamp_seconds{name="bad", instance="a"}', values: 0x30}
      - {series: 'streamnb_model_version{name="bad", instance="b"}', values: 5+10x30}
      - {series: 'streamnb_replaying{name="bad", instance="a"}', values: 0x30}
      - {series: 'streamnb_model_version{name="replaying"}', values: 5+10x30}
      - {series: 'streamnb_replaying{name="replaying"}', values: 1x30}
      - {series: 'streamnb_model_version{name="idle"}', values: 5x30}
      - {series: 'streamnb_checkpoint_model_version{name="idle"}', values: 5x30}
      - {series: 'streamnb_checkpoint_timestamp_seconds{name="idle"}', values: 0x30}
      - {series: 'streamnb_model_version{name="busy"}', values: 5+10x30}
      - {series: 'streamnb_checkpoint_model_version{name="busy"}', values: 0+10x30}
      - {series: 'streamnb_checkpoint_timestamp_seconds{name="busy"}', values: 0+60x30}
    alert_rule_test:
      - {alertname: StreamnbCheckpointStale, eval_time: 4m, exp_alerts: []}
      - alertname: StreamnbCheckpointStale
        eval_time: 20m
        exp_alerts:
          - exp_labels: {name: bad, instance: a, severity: warning}
            exp_annotations:
              summary: "bad: a is not saving its model."
              runbook: docs/runbook.md#streamnbcheckpointstale
          - exp_labels: {name: bad, instance: b, severity: warning}
            exp_annotations:
              summary: "bad: b is not saving its model."
              runbook: docs/runbook.md#streamnbcheckpointstale

  - name: the learner is cut off, and later gone; a takeover is no alert
    interval: 1m
    input_series:
      - {series: 'streamnb_learner{name="bad"}', values: 1x20 stale}
      - {series: 'streamnb_ready{name="bad"}', values: 1x10 0x9 stale}
      - {series: 'streamnb_learner{name="takeover", instance="a"}', values: 1x12 stale}
      - {series: 'streamnb_ready{name="takeover", instance="a"}', values: 1x12 stale}
      - {series: 'streamnb_learner{name="takeover", instance="b"}', values: 0x13 1x30}
      - {series: 'streamnb_ready{name="takeover", instance="b"}', values: 1x44}
    alert_rule_test:
      - {alertname: StreamnbNoLearner, eval_time: 10m, exp_alerts: []}
      - alertname: StreamnbNoLearner
        eval_time: 14m
        exp_alerts: &no-learner
          - exp_labels: {name: bad, severity: critical}
            exp_annotations:
              summary: "bad: no worker is learning."
              runbook: docs/runbook.md#streamnbnolearner
      - {alertname: StreamnbNoLearner, eval_time: 40m, exp_alerts: *no-learner}

  - name: no worker was ever scraped
    interval: 1m
    alert_rule_test:
      - alertname: StreamnbNoLearner
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: "streamnb: no worker is learning."
              runbook: docs/runbook.md#streamnbnolearner

  - name: the learner rewrites and replays for long; a short trim or a follower's replay is no alert
    interval: 1m
    input_series:
      - {series: 'streamnb_learner{name="bad"}', values: 1x90}
      - {series: 'streamnb_rewriting{name="bad"}', values: 0x30 1x10 0x49}
      - {series: 'streamnb_replaying{name="bad"}', values: 0x41 1x49}
      - {series: 'streamnb_learner{name="trimmed"}', values: 1x90}
      - {series: 'streamnb_rewriting{name="trimmed"}', values: 0x40 1x4 0x45}
      - {series: 'streamnb_replaying{name="trimmed"}', values: 0x45 1x4 0x40}
      - {series: 'streamnb_learner{name="follower"}', values: 0x90}
      - {series: 'streamnb_rewriting{name="follower"}', values: 0x90}
      - {series: 'streamnb_replaying{name="follower"}', values: 1x90}
    alert_rule_test:
      - {alertname: StreamnbLearningPaused, eval_time: 55m, exp_alerts: []}
      - alertname: StreamnbLearningPaused
        eval_time: 65m
        exp_alerts:
          - exp_labels: {name: bad, severity: warning}
            exp_annotations:
              summary: "bad: labels wait while the log is rewritten or replayed."
              runbook: docs/runbook.md#streamnblearningpaused

  - name: a trim is refused; one that is soon allowed is no alert
    interval: 1m
    input_series:
      - {series: 'streamnb_untrimmed_topics{name="bad"}', values: 0x5 1x15}
      - {series: 'streamnb_untrimmed_topics{name="granted"}', values: 0x9 1x2 0x8}
    alert_rule_test:
      - {alertname: StreamnbTrimRefused, eval_time: 8m, exp_alerts: []}
      - alertname: StreamnbTrimRefused
        eval_time: 12m
        exp_alerts:
          - exp_labels: {name: bad, severity: warning}
            exp_annotations:
              summary: "bad: Kafka refuses to delete old text."
              runbook: docs/runbook.md#streamnbtrimrefused

  - name: a worker keeps recovering; a short restart is no alert
    interval: 1m
    input_series:
      - {series: 'streamnb_ready{name="bad", instance="a"}', values: 1x5 0 0 0 1 0 0 0 1 0 0 0 1}
      - {series: 'streamnb_ready{name="restarted", instance="a"}', values: 1x10 0 0 1x10}
    alert_rule_test:
      - {alertname: StreamnbWorkerNotReady, eval_time: 8m, exp_alerts: []}
      - alertname: StreamnbWorkerNotReady
        eval_time: 17m
        exp_alerts:
          - exp_labels: {name: bad, instance: a, severity: warning}
            exp_annotations:
              summary: "bad: a is mostly not predicting."
              runbook: docs/runbook.md#streamnbworkernotready
