package httpapi

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"net/http"
	"net/url"
	"slices"
	"sync/atomic"
	"time"

	"github.com/outbox-relay/outbox-relay/provider/internal/expr"
)

const (
	// maxIdleConnections is above the most calls that can be in flight, so that none is closed after use.
	maxIdleConnections = 10_000
	// idleTimeout is below the minute after which load balancers tend to close a connection.
	idleTimeout     = 50 * time.Second
	pingAfter       = 15 * time.Second
	maxAnswerHeader = 64 << 10
)

func (b builder) newTransport() error {
	timeout := cmp.Or(time.Duration(b.config.ConnectTimeout), defaultConnectTimeout)
	dialer := &net.Dialer{Timeout: timeout}
	b.transport = &http.Transport{
		Proxy: http.ProxyFromEnvironment,
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := dialer.DialContext(ctx, network, address)
			if err != nil {
				return nil, err
			}
			return &guardedConn{Conn: conn}, nil
		},
		TLSClientConfig:        &tls.Config{MinVersion: tls.VersionTLS12},
		TLSHandshakeTimeout:    timeout,
		ForceAttemptHTTP2:      true,
		HTTP2:                  &http.HTTP2Config{SendPingTimeout: pingAfter, PingTimeout: pingAfter, MaxReceiveBufferPerStream: smallAnswer * 2},
		MaxIdleConnsPerHost:    maxIdleConnections,
		IdleConnTimeout:        idleTimeout,
		MaxResponseHeaderBytes: maxAnswerHeader,
	}
	return cmp.Or(b.proxy(), b.trust(), b.clientCertificate())
}

func (b builder) proxy() error {
	if b.config.Proxy == "" {
		return nil
	}
	at := setting{"proxy"}
	text, err := b.constant(at, b.config.Proxy)
	if err != nil {
		return err
	}
	proxy, err := url.Parse(text)
	if err != nil || proxy.Host == "" || !slices.Contains([]string{"http", "https", "socks5", "socks5h"}, proxy.Scheme) {
		return at.errorf("expected a URL such as http://proxy.example.com:3128")
	}
	password, _ := proxy.User.Password()
	b.secrets.add(credential, func() string { return password })
	b.transport.Proxy = http.ProxyURL(proxy)
	return nil
}

func (b builder) pemFile(name string, source Text) (*expr.WatchedFile, error) {
	at := setting{"tls", name}
	path, err := b.constant(at, source)
	if err != nil {
		return nil, err
	}
	file, err := b.compiler.Sources.Watch(path)
	// The name is left out: it may be the key itself, given by mistake.
	return file, at.wrap(withoutPath(err))
}

func (b builder) trust() error {
	if b.config.TLS.CAFile == "" {
		return nil
	}
	file, err := b.pemFile("ca_file", b.config.TLS.CAFile)
	if err != nil {
		return err
	}
	b.transport.TLSClientConfig.RootCAs = x509.NewCertPool()
	if !b.transport.TLSClientConfig.RootCAs.AppendCertsFromPEM([]byte(file.Text())) {
		return setting{"tls", "ca_file"}.errorf("the file holds no PEM certificate")
	}
	return nil
}

func (b builder) clientCertificate() error {
	config := b.config.TLS
	if config.CertFile == "" && config.KeyFile == "" {
		return nil
	}
	if config.CertFile == "" || config.KeyFile == "" {
		return setting{"tls"}.errorf("cert_file and key_file go together")
	}
	certFile, certErr := b.pemFile("cert_file", config.CertFile)
	keyFile, keyErr := b.pemFile("key_file", config.KeyFile)
	if err := cmp.Or(certErr, keyErr); err != nil {
		return err
	}
	var current atomic.Pointer[tls.Certificate]
	load := func() error {
		pair, err := tls.X509KeyPair([]byte(certFile.Text()), []byte(keyFile.Text()))
		if err == nil {
			current.Store(&pair)
		}
		return err
	}
	b.transport.TLSClientConfig.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
		_ = load() // Halfway through a rotation the files do not match: keep the last pair.
		return current.Load(), nil
	}
	return setting{"tls"}.wrap(load())
}

func withoutPath(err error) error {
	if cause := errors.Unwrap(err); cause != nil {
		return errors.New("cannot read the file: " + cause.Error())
	}
	return err
}
