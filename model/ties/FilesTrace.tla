----------------------------- MODULE FilesTrace -----------------------------
(* Code to model: takes the actions of Files through runs of whole robots, *)
(* which tests/ties/files.py records. Each file of a storm is one run. It  *)
(* follows every block that is sent, written, flushed or dropped, every    *)
(* state of the manifest in memory and on disk, and each `whole`, offer    *)
(* and ack.                                                                *)
(*                                                                         *)
(* A block takes time to cross, so the two halves of PassBlock are checked *)
(* apart. A custodian's offer of a spare counts as one of custody, which   *)
(* CustodyTrace tells apart. Left out, as in the model: expiry, cancels,   *)
(* wipes, damage, a file for several recipients, and custody that is taken *)
(* unasked. No robot here runs 1.0, though one may take no files.          *)
EXTENDS Files, Recorded

(* A stub does not say whether a slip closed it, so an event may have two outcomes. *)
TraceView == <<run, done, vars>>

Same == UNCHANGED vars
Repeats(kind, n, p) == <<kind, n, p>> \in wire /\ Same

(* A slip closes a stored manifest, and leaves no record of one that was not. *)
Shows(n, state) == mail'[n] = state \/ (mail'[n] = "COVERED" /\ state \in {"NONE", "CLOSED"})

(* `peer` sent the frame that it is handling, if it is. *)
Changes(n, peer) ==
    \/ peer \in Node /\ (TakeCustody(peer, n) \/ KeepManifest(peer, n) \/ HearManifestAck(n, peer))
    \/ n = Recipient /\ (TakeIn \/ CloseFile)
    \/ LetGo(n) \/ HearFileReceipt(n)

Explains(e) ==
    CASE e[1] = "Give" -> MayGive(e[2], e[3]) /\ Same
      [] e[1] = "TakeBlock" -> TakeBlock(e[2], e[3])
      [] e[1] = "FlushBlocks" -> FlushBlocks(e[2]) /\ synced'[e[2]] = e[3]
      [] e[1] = "DropBlocks" -> IF blocks[e[2]] = {} THEN Same ELSE DropBlocks(e[2])
      [] e[1] = "Whole" -> Repeats("whole", e[2], e[3]) \/ SayWhole(e[2], e[3])
      [] e[1] = "Offer" ->
            LET kind == IF mail[e[2]] = "CARRIED" \/ e[4] THEN "custody" ELSE "spare"
            IN  Repeats(kind, e[2], e[3]) \/ OfferManifest(kind, e[2], e[3])
      [] e[1] = "Ack" -> Repeats("ack", e[2], e[3]) \/ AckManifest(e[2], e[3])
      [] e[1] = "Become" -> Changes(e[2], e[4]) /\ mail'[e[2]] # mail[e[2]] /\ Shows(e[2], e[3])
      [] e[1] = "Flush" -> IF Flushed(e[2]) THEN Same ELSE FlushManifest(e[2])
      [] e[1] = "Receipt" -> WriteFileReceipt
      [] e[1] = "Show" -> mail[Recipient] = "INBOX" /\ Flushed(Recipient) /\ Same
      [] e[1] = "Part" -> IF ENABLED EndContact(e[2], e[3]) THEN EndContact(e[2], e[3]) ELSE Same
      [] e[1] = "Crash" -> CutPower(e[2]) /\ blocks'[e[2]] = synced[e[2]]
      \* What it finds as it starts.
      [] e[1] = "Holds" -> Same /\ Shows(e[2], e[3]) /\ synced[e[2]] = e[4]

TraceInit == Init /\ RunBegins

TraceNext == RunGoesOn /\ Explains(NextEvent) /\ Log(NextEvent) /\ Explained

TraceSpec == TraceInit /\ [][TraceNext]_<<vars, last, run, done>>
=============================================================================
