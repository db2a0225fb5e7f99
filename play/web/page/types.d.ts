// What the server sends: see views.py, playing.py, studying.py and standings.py.

type Child = import("./preact.js").Child;

interface Position {
  viewer: number | null;
  hands: string[][];
  hand_sizes: number[];
  trumps: string[];
  pile: string[];
  take_size: number;
  removed: string[];
  stock_size: number;
  turned: string | null;
  mover: number | null;
  phase: "lead" | "respond" | "load" | "over";
  legal: string[];
  moves: number;
  outcome: "loss" | "draw" | "unfinished" | null;
  blamed: number[];
}

interface Move {
  seat: number;
  name: string;
  move: string;
  text: string;
}

interface House {
  max_moves: number | string;
  ranks: number | string;
  hand_size?: number | string;
  take: (number | string)[];
  old_pile: string;
}

interface Rules {
  game: string;
  players: number;
  rules: House;
  title: string;
  rulebook: { heading: string; text: string; cards: string[] }[];
}

/** The loser's seat, or null while the game runs. */
type Result = number | "draw" | "unfinished" | null;

interface KeptGame {
  number: number;
  result: Result;
  date: number | null;
  open: boolean;
}

interface About {
  id: string;
  game: string;
  players: number;
  names: string[];
  person: number | null;
  study: boolean;
  date: number;
  games: KeptGame[];
}

interface Row extends About {
  moves: number;
}

interface Damaged {
  id: string;
}

interface Series extends Rules, About {
  revision: number;
  specs: (string | null)[];
  level: string | null;
  dealer: number;
  position: Position;
  moves: Move[];
  inherited: number;
  lessons: string[];
  why_not: Record<string, string>;
  can_take_back: boolean;
}

interface Study extends Rules {
  names: string[];
  person: number | null;
  undos: number;
  moves: Move[];
  positions: Position[];
  ending: string;
}

interface Verdict {
  number: number;
  seat: number;
  move: string;
  best: string;
  cost: number;
  blunder: boolean;
  blame: number;
}

interface Choice {
  move: string;
  probability: number;
  blame: number;
  error: number;
}

interface Opinion {
  options: Choice[];
  caveat: string;
}

interface Standing {
  game: string;
  players: number;
  level: string;
  recent: number;
  lost: number;
  suggested: string;
  rated: number;
  needed: number | null;
  rating: { rating: number; low: number; high: number } | null;
}

interface Setup {
  games: Record<string, Rules & { default_players: number; max_players: number }>;
  agents: { name: string; tables: [string, number][] | null; rules: Record<number, House> }[];
  levels: Record<string, string>;
  max_moves: number;
  max_upload: number;
}
