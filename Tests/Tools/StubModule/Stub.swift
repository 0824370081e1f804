// A PAM module that returns what a test tells it to. The tests copy it under the names of real modules.

/// Sends the application its own path and its arguments as messages, and returns the conversation's status.
@_cdecl("pam_sm_authenticate")
public func authenticate(
  _ handle: OpaquePointer, _ flags: Int32, _ count: Int32, _ arguments: UnsafePointer<UnsafePointer<CChar>?>?
) -> Int32 {
  var item: UnsafeRawPointer?
  var library = Dl_info()
  guard pam_get_item(handle, PAM_CONV, &item) == PAM_SUCCESS, let conversation = item?.load(as: pam_conv.self),
    dladdr(#dsohandle, &library) != 0
  else { return PAM_ABORT }
  let texts = [library.dli_fname] + UnsafeBufferPointer(start: arguments, count: Int(count))
  let messages = texts.map { pam_message(msg_style: PAM_TEXT_INFO, msg: $0) }
  return messages.withUnsafeBufferPointer { buffer in
    var pointers = buffer.indices.map { buffer.baseAddress?.advanced(by: $0) }
    return conversation.conv(count + 1, &pointers, nil, conversation.appdata_ptr)
  }
}
