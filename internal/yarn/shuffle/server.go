package shuffle

import (
	"bufio"
	"crypto/hmac"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/howdah-project/howdah/internal/yarn"
)

const (
	idleTimeout = time.Minute
	maxRequest  = 64 << 10
)

// Server serves the map outputs on one node.
type Server struct {
	// Port is the one that clients dial, which they sign.
	Port int
	// Key returns a job's key, or nil if the job has nothing here.
	Key func(yarn.AppID) []byte
	// Open opens a file in one of the job's local folders.
	Open func(app yarn.AppID, name string) (*os.File, error)
}

// ServeConn answers a connection's requests, which r reads from their first
// byte. It writes to conn itself, so that the kernel can copy the data.
func (s *Server) ServeConn(conn net.Conn, r io.Reader) {
	limited := &io.LimitedReader{R: r}
	requests := bufio.NewReader(limited)
	for {
		limited.N = maxRequest
		if conn.SetReadDeadline(time.Now().Add(idleTimeout)) != nil {
			return
		}
		request, err := http.ReadRequest(requests)
		if err != nil || s.serve(conn, request) != nil || request.Close {
			return
		}
	}
}

// Refuse answers a request with an error, as the last thing on its connection.
func Refuse(conn net.Conn, status int, why string) error {
	response := http.Response{
		StatusCode: status, ProtoMajor: 1, ProtoMinor: 1, Close: true,
		Header: http.Header{"Content-Type": {"text/plain; charset=utf-8"}, "Name": {protocolName}, "Version": {protocolVersion}},
		Body:   io.NopCloser(strings.NewReader(why)), ContentLength: int64(len(why)),
	}
	return errors.Join(errors.New(why), response.Write(conn))
}

type part struct {
	attempt string
	header  []byte
	extent
}

func (s *Server) serve(conn net.Conn, request *http.Request) error {
	query := request.URL.Query()
	app, badJob := yarn.ParseAppID(query.Get("job"))
	partition, badReduce := strconv.Atoi(query.Get("reduce"))
	if request.Method != http.MethodGet || request.URL.Path != "/mapOutput" || badJob != nil || badReduce != nil ||
		request.Header.Get("name") != protocolName || request.Header.Get("version") != protocolVersion {
		return Refuse(conn, http.StatusBadRequest, "this port serves only Hadoop's shuffle and RPC")
	}
	key, hash := s.Key(app), request.Header.Get("UrlHash")
	if len(key) == 0 || !hmac.Equal([]byte(hash), []byte(sign(key, strconv.Itoa(s.Port)+request.RequestURI))) {
		return Refuse(conn, http.StatusUnauthorized, "the request is not signed with the key of a job on this node")
	}
	var parts []part
	var length int64
	for attempt := range strings.SplitSeq(strings.Join(query["map"], ","), ",") {
		e, err := s.locate(app, attempt, partition)
		if err != nil {
			return Refuse(conn, http.StatusInternalServerError, fmt.Sprintf("find the output of %s: %v", attempt, err))
		}
		p := part{attempt, appendHeader(nil, attempt, e, partition), e}
		parts, length = append(parts, p), length+int64(len(p.header))+e.stored
	}
	head := fmt.Appendf(nil, "HTTP/1.1 200 OK\r\nname: %s\r\nversion: %s\r\nReplyHash: %s\r\nContent-Length: %d\r\n\r\n",
		protocolName, protocolVersion, sign(key, hash), length)
	for _, p := range parts {
		if _, err := conn.Write(append(head, p.header...)); err != nil {
			return err
		}
		if err := s.send(conn, app, p); err != nil {
			return err
		}
		head = nil
	}
	return nil
}

func (s *Server) locate(app yarn.AppID, attempt string, partition int) (extent, error) {
	if !strings.HasPrefix(attempt, "attempt_") || strings.ContainsAny(attempt, "/.") {
		return extent{}, fs.ErrInvalid
	}
	f, err := s.Open(app, IndexPath(attempt))
	if err != nil {
		return extent{}, err
	}
	defer f.Close()
	index, err := io.ReadAll(io.LimitReader(f, maxIndex))
	if err != nil {
		return extent{}, err
	}
	return readIndex(index, partition)
}

func (s *Server) send(conn net.Conn, app yarn.AppID, p part) error {
	f, err := s.Open(app, DataPath(p.attempt))
	if err != nil {
		return err
	}
	defer f.Close()
	if _, err := f.Seek(p.offset, io.SeekStart); err != nil {
		return err
	}
	_, err = io.CopyN(conn, f, p.stored)
	return err
}
