#!/bin/sh
# Wraps the plain rule file for the Prometheus Operator. kustomize cannot put one file inside another's spec.
set -eu
cd "$(dirname "$0")/../config/monitoring"
{
	cat <<'HEAD'
# Generated from alerts.yaml by hack/prometheusrule.sh. Do not edit.
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: capi-reboot
spec:
HEAD
	sed 's/^./  &/' alerts.yaml
} >prometheusrule.yaml
