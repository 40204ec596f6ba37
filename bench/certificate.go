package main

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
)

// selfSigned returns Go's test certificate for loopback, and a file with which to trust it.
func selfSigned(dir string) (_ *tls.Certificate, caFile string, _ error) {
	server := httptest.NewTLSServer(nil)
	defer server.Close()
	caFile = filepath.Join(dir, "ca.pem")
	if err := os.WriteFile(caFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600); err != nil {
		return nil, "", fmt.Errorf("write the certificate: %w", err)
	}
	return &server.TLS.Certificates[0], caFile, nil
}

func trusting(caFile string) (*tls.Config, error) {
	text, err := os.ReadFile(filepath.Clean(caFile))
	if err != nil {
		return nil, fmt.Errorf("read the certificate: %w", err)
	}
	config := &tls.Config{RootCAs: x509.NewCertPool()}
	config.RootCAs.AppendCertsFromPEM(text)
	return config, nil
}
