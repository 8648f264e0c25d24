----------------------------- MODULE BlocksTrace -----------------------------
(* Code to model: takes the actions of Blocks through one contact between  *)
(* two whole robots, whose frames of files tests/ties/blocks.py holds back *)
(* and hands over in any order. Each frame that they send must be one that *)
(* the model may send then, the taker must hold the model's blocks, and    *)
(* the two may fall silent only when the model has nothing left to do.     *)
(*                                                                         *)
(* A real frame that names several blocks, or has a whole one, is several  *)
(* of the model's in a row. A run ends when the taker has the file whole.  *)
(* Left out: a path with no room, so a Want is answered at once; a giver   *)
(* with only some blocks when it is asked; a second file or giver; and     *)
(* the standing `no`.                                                      *)
EXTENDS Blocks, Recorded

(* Each event has one outcome, so the position stands for the state. *)
TraceView == <<run, done>>

Same == UNCHANGED vars
Unusual(step) == step /\ drops' = drops + 1
Like(e) == {f \in frames : f.kind = e[2] /\ f.about = e[3] /\ f.detail = e[4]}

Sends(kind, about, detail) ==
    CASE kind = "Waybill" -> OfferFile
      [] kind = "Withdrawal" -> Unusual(WithdrawFile)
      [] kind = "Holds" -> ListBlock(about)
      [] kind = "Want" -> WantBlock(about)
      [] kind = "Piece" -> giving.due[about] = detail /\ SendPiece(about)
      [] kind = "Lacks" -> SendLacks(about)
      \* The model has sent a reply in the step that called for it.
      [] kind = "Manifest" \/ (kind = "Progress" /\ about <= taking.serial) ->
            Like(<<"Send", kind, about, detail>>) # {} /\ Same
      [] OTHER ->
            /\ FindRoom \/ Unusual(RepeatProgress)
            /\ taking'.serial = about /\ taking'.standing = detail

Explains(e) ==
    CASE e[1] = "Send" -> Sends(e[2], e[3], e[4])
      [] e[1] = "Hear" -> Like(e) # {} /\ Hear(CHOOSE f \in Like(e) : TRUE)
      [] e[1] = "GiverDrops" -> Unusual(GiverDrops)
      [] e[1] = "Regain" -> Regain
      [] e[1] = "TakerDrops" -> Unusual(TakerDrops)
      [] e[1] = "Has" -> taking.has = e[2] /\ Same
      [] e[1] = "Whole" -> taking.has = Block /\ Same
      [] e[1] = "Silent" -> ~ENABLED Work /\ Same

TraceInit == Init /\ RunBegins

TraceNext == RunGoesOn /\ Explains(NextEvent) /\ Log(NextEvent) /\ Explained

TraceSpec == TraceInit /\ [][TraceNext]_<<vars, last, run, done>>
=============================================================================
