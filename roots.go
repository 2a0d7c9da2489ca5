package main

// The image holds no certificates, so without these no public receiver or Prometheus could be trusted. They are
// used only where the system has none, and SSL_CERT_FILE and SSL_CERT_DIR name none.
import _ "golang.org/x/crypto/x509roots/fallback"
