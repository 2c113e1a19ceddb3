;;; SPDX-License-Identifier: MIT
;;; Compiles some of Guile's own modules to bytecode, in memory.
(use-modules (system base compile) (rnrs bytevectors))

(for-each
 (lambda (name)
   (call-with-input-file (%search-load-path name)
     (lambda (port)
       (let ((code (read-and-compile port #:to 'bytecode #:warning-level 0)))
         (format #t "~a ~a\n" name (bytevector-length code))))))
 (cdr (command-line)))
