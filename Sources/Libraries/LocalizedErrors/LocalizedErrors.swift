import FoundationEssentials
import Whorl

// Foundation asks an error for its description through `LocalizedError`, and finds these conformances at run time. They
// are in a module of their own, which every library product links, so that the `whorl` command need not link
// Foundation.

extension AuthenticationError: LocalizedError {
  public var errorDescription: String? { message }
}

extension KeychainError: LocalizedError {
  public var errorDescription: String? { message }
}
