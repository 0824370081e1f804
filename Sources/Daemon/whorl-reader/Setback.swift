import WhorlCFprint
import WhorlGLib
import WhorlSystem
import WhorlWire

/// The one place where libfprint's errors become hints and refusals.
enum Setback {
  case hint(Hint)
  case cancelled
  case failure(Refusal)

  init(_ error: GLibError) {
    switch error.domain {
    case fp_device_retry_quark(): self = .hint(Self.hint(FpDeviceRetry(UInt32(truncatingIfNeeded: error.code))))
    case fp_device_error_quark():
      let cause = Self.cause(FpDeviceError(UInt32(truncatingIfNeeded: error.code)))
      self = .failure(Refusal(cause, error.message))
    case g_io_error_quark() where error.code == G_IO_ERROR_CANCELLED.rawValue: self = .cancelled
    default:
      // USB's own errors. A second owner of the interface shows as libusb's "Resource busy".
      let isBusy = error.message.lowercased().words.contains { $0.hasPrefix("busy") }
      self = .failure(Refusal(isBusy ? .readerBusy : .readerError, error.message))
    }
  }

  private static func hint(_ retry: FpDeviceRetry) -> Hint {
    switch retry {
    case FP_DEVICE_RETRY_GENERAL: .tryAgain
    case FP_DEVICE_RETRY_TOO_SHORT: .swipeLonger
    case FP_DEVICE_RETRY_CENTER_FINGER: .centreFinger
    case FP_DEVICE_RETRY_REMOVE_FINGER: .liftFinger
    case FpDeviceRetry(4): .holdLonger  // FP_DEVICE_RETRY_TOO_FAST, which older headers lack.
    default: .tryAgain
    }
  }

  private static func cause(_ error: FpDeviceError) -> Cause {
    switch error {
    case FP_DEVICE_ERROR_GENERAL, FP_DEVICE_ERROR_NOT_SUPPORTED, FP_DEVICE_ERROR_NOT_OPEN, FP_DEVICE_ERROR_ALREADY_OPEN,
      FP_DEVICE_ERROR_BUSY, FP_DEVICE_ERROR_DATA_INVALID:
      .readerError
    case FP_DEVICE_ERROR_PROTO: .readerProtocol
    case FP_DEVICE_ERROR_DATA_NOT_FOUND: .printLost
    case FP_DEVICE_ERROR_DATA_FULL: .sensorFull
    case FP_DEVICE_ERROR_DATA_DUPLICATE: .duplicateFinger
    case FP_DEVICE_ERROR_REMOVED: .noReader
    case FP_DEVICE_ERROR_TOO_HOT: .readerHot
    default: .readerError
    }
  }
}
