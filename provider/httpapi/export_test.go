package httpapi

import "time"

// SpeedUpPings divides the times that HTTP/2 waits before and after a ping.
func (a *API) SpeedUpPings(factor time.Duration) {
	a.transport.HTTP2.SendPingTimeout /= factor
	a.transport.HTTP2.PingTimeout /= factor
}
