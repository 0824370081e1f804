import WhorlWire

/// The state that the drawn fingerprint shows.
package enum Mark: Sendable {
  case waiting, off, hint, miss, success
  /// No finger serves this request, so a padlock stands in the fingerprint's place.
  case password

  package var spokenName: String {
    switch self {
    case .waiting: tr("The reader is waiting")
    case .off: tr("The reader is off")
    case .hint: tr("The scan was unclear")
    case .miss: tr("No match")
    case .success: tr("Approved")
    case .password: tr("This takes your password")
    }
  }
}
