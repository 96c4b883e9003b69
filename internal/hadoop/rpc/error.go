package rpc

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"syscall"
)

// The exception classes on which clients act.
const (
	IOException              = "java.io.IOException"
	FileNotFound             = "java.io.FileNotFoundException"
	UnsupportedOperation     = "java.lang.UnsupportedOperationException"
	IllegalArgument          = "org.apache.hadoop.HadoopIllegalArgumentException"
	Standby                  = "org.apache.hadoop.ipc.StandbyException"   // the client tries the next server
	Retriable                = "org.apache.hadoop.ipc.RetriableException" // the client tries the same server again
	NoSuchMethod             = "org.apache.hadoop.ipc.RpcNoSuchMethodException"
	ServerFault              = "org.apache.hadoop.ipc.RpcServerException"
	AccessControl            = "org.apache.hadoop.security.AccessControlException"
	InvalidToken             = "org.apache.hadoop.security.token.SecretManager$InvalidToken"
	FileAlreadyExists        = "org.apache.hadoop.fs.FileAlreadyExistsException"
	InvalidPath              = "org.apache.hadoop.fs.InvalidPathException"
	ParentNotDirectory       = "org.apache.hadoop.fs.ParentNotDirectoryException"
	PathIsNotDirectory       = "org.apache.hadoop.fs.PathIsNotDirectoryException"
	PathIsNotEmptyDirectory  = "org.apache.hadoop.fs.PathIsNotEmptyDirectoryException"
	AlreadyBeingCreated      = "org.apache.hadoop.hdfs.protocol.AlreadyBeingCreatedException"
	RecoveryInProgress       = "org.apache.hadoop.hdfs.protocol.RecoveryInProgressException"
	NSQuotaExceeded          = "org.apache.hadoop.hdfs.protocol.NSQuotaExceededException"
	DSQuotaExceeded          = "org.apache.hadoop.hdfs.protocol.DSQuotaExceededException"
	PathComponentTooLong     = "org.apache.hadoop.hdfs.protocol.FSLimitException$PathComponentTooLongException"
	LeaseExpired             = "org.apache.hadoop.hdfs.server.namenode.LeaseExpiredException"
	NotReplicatedYet         = "org.apache.hadoop.hdfs.server.namenode.NotReplicatedYetException"
	SafeMode                 = "org.apache.hadoop.hdfs.server.namenode.SafeModeException"
	ReplicaNotFound          = "org.apache.hadoop.hdfs.server.datanode.ReplicaNotFoundException"
	YarnException            = "org.apache.hadoop.yarn.exceptions.YarnException"
	ApplicationNotFound      = "org.apache.hadoop.yarn.exceptions.ApplicationNotFoundException"
	AttemptNotFound          = "org.apache.hadoop.yarn.exceptions.ApplicationAttemptNotFoundException"
	MasterNotRegistered      = "org.apache.hadoop.yarn.exceptions.ApplicationMasterNotRegisteredException"
	ContainerNotFound        = "org.apache.hadoop.yarn.exceptions.ContainerNotFoundException"
	InvalidResourceRequest   = "org.apache.hadoop.yarn.exceptions.InvalidResourceRequestException"
	InvalidApplicationMaster = "org.apache.hadoop.yarn.exceptions.InvalidApplicationMasterRequestException"
)

// Error is a Java exception on the wire. A handler's other errors reach the
// client as an [IOException].
type Error struct {
	Class   string
	Message string
}

// Errorf returns an [*Error] of the class.
func Errorf(class, format string, args ...any) error {
	return &Error{Class: class, Message: fmt.Sprintf(format, args...)}
}

// Error returns the message, without the stack trace that a Java server adds.
func (e *Error) Error() string {
	if message, _, _ := strings.Cut(e.Message, "\n\tat "); message != "" {
		return message
	}
	return e.Class
}

// Unwrap returns the standard error that the class stands for, if there is one.
func (e *Error) Unwrap() error {
	switch e.Class {
	case FileNotFound:
		return fs.ErrNotExist
	case FileAlreadyExists:
		return fs.ErrExist
	case AccessControl, InvalidToken:
		return fs.ErrPermission
	case IllegalArgument, InvalidPath, PathComponentTooLong:
		return fs.ErrInvalid
	case ParentNotDirectory, PathIsNotDirectory:
		return syscall.ENOTDIR
	case PathIsNotEmptyDirectory:
		return syscall.ENOTEMPTY
	case AlreadyBeingCreated, RecoveryInProgress:
		return syscall.EBUSY
	case NSQuotaExceeded, DSQuotaExceeded:
		return syscall.EDQUOT
	case NoSuchMethod, UnsupportedOperation:
		return errors.ErrUnsupported
	}
	return nil
}

// ClassOf returns the class of the [*Error] in err's chain, or nothing.
func ClassOf(err error) string {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Class
	}
	return ""
}
