// The parts of the API's answers that the dashboard reads.
declare namespace Api {
  type Money = { currency: string; amount: string };
  type List<T> = { data: T[]; has_more?: boolean; last_id?: string | null };
  type Metric = "score" | "pass_rate";
  type Counts = { total: number; completed: number; failed: number };

  type Key = { name: string; project: string | null; current: boolean; can_pay: boolean };
  type Keys = List<Key> & { org: string };

  type Lane = {
    lane_key: string;
    provider: string;
    price: { input: Money; output: Money } | null;
    context_window?: number | null;
    configured_provider?: boolean;
    block?: { reason: string } | null;
  };

  type Standing = {
    lane_key: string;
    status: string;
    score: number | null;
    score_lower_bound: number | null;
    sample_size: number;
    p95_latency_seconds: number | null;
    reason: string;
  };
  type Gate = { eval_id: string; metric: Metric; min_score: number; lanes: Standing[] };
  type Route = {
    name: string;
    serving_lane: string | null;
    gate: string;
    reason: string;
    eval_gate: Gate;
    reference: string | null;
    fallback: string | null;
    score_basis: string;
    warnings: string[];
    shadow: { rate: number; sampled: number | null; scored: number | null; skipped: Record<string, number> | null };
    requests: { total: number } | null;
    spend: { production: Money; shadow: Money; baseline: Money; saved: Money; projected_saving: Money | null } | null;
  };
  type Routes = List<Route> & { store_available: boolean; config_error: string | null };

  type Point = { at: string; score: number | null; score_lower_bound: number | null; sample_size: number; status: string };
  type Change = Point & { type: "admitted" | "drifted" | "unseated"; reason: string };
  type History = { metric: Metric; min_score: number; lanes: { lane_key: string; points: Point[]; changes: Change[] }[] };

  type Event = {
    id: string;
    type: string;
    created_at: number | string;
    data: { reason: string; route?: string; lane_key?: string; id?: string; diagnosis?: string };
  };

  type Said = { output: string | null; tool_calls: unknown[] | null; media: { kind: string; url: string }[] };
  type Side = Said & { lane_key: string };
  type Disagreement = { id: string; created_at: number | string; input: unknown; score: number; lane: Side; reference: Side | null };

  type Item = { customer_item_id: string; input?: unknown; fields?: unknown; expected_output?: unknown; baseline?: { output: unknown } };
  type Dataset = {
    id: string;
    name: string | null;
    source_format: string | null;
    row_count: number;
    expected_output_count: number;
    skipped_assertion_count?: number;
    skipped_log_count?: number;
    preview?: Item[];
  };
  type Grader = { kind: string; [setting: string]: unknown };
  type Eval = { id: string; name: string | null; graders: Grader[] };

  type Sweep = {
    id: string;
    batch_id: string;
    dataset_id: string;
    eval_id: string;
    lanes: string[];
    status: string;
    final: boolean;
    publish: boolean;
    row_count: number;
    created_at: number;
    request_counts: Counts;
    billed_cost: Money;
    estimated_cost: Money;
  };
  type Estimate = {
    row_count: number;
    call_count: number;
    reused_item_count: number;
    judge_calls: number;
    judge_cost: Money;
    estimated_cost: Money;
    warnings: string[];
    quote_lanes: { lane_key: string; item_count: number; billed_cost: Money }[];
  };
  type SweptLane = {
    lane_key: string;
    status: string;
    score: number | null;
    score_lower_bound: number | null;
    pass_rate: number | null;
    pass_rate_lower_bound: number | null;
    sample_size: number;
    proven: boolean;
    reason: string;
    item_count: number;
    finished_item_count: number;
    reused_item_count: number;
    error_count: number;
    last_error: string | null;
    billed_cost: Money;
    cost_without_reuse: Money | null;
    p50_latency_seconds: number | null;
    p95_latency_seconds: number | null;
    grader_scores: Record<string, number | null>;
    baseline: boolean;
  };
  type Judge = {
    grader: number;
    kind: string;
    lane: string;
    settings: Record<string, unknown>;
    call_count: number;
    error_count: number;
    cost: Money;
  };
  type Scorecard = {
    final: boolean;
    metric: Metric;
    min_score: number;
    reference: string | null;
    row_count: number;
    pareto_frontier_without_reuse: string[];
    lanes: SweptLane[];
    judges?: Judge[];
    judge_cost: Money;
    billed_cost: Money;
    warnings: string[];
  };
  type Judgement = {
    grader: number;
    kind: string;
    lane: string;
    score: number | null;
    passed: boolean | null;
    label: string | null;
    reasoning: { criterion: string; reasoning: string }[] | null;
    error: { message: string } | null;
  };
  type Answer = Side & {
    status: string;
    score: number | null;
    passed: boolean | null;
    grader_scores: Record<string, number>;
    judgements?: Judgement[];
    ungradeable_reason: string | null;
    latency_seconds: number | null;
    cost: Money | null;
    reused: boolean;
    error: { code: string; message: string } | null;
  };
  type Row = Item & { id: string; lanes: Answer[] };
  type Rows = List<Row> & { total: number };

  type Batch = {
    id: string;
    status: string;
    created_at: number;
    request_counts: Counts;
    errors: List<{ message: string; line?: number | null }> | null;
    output_file_id: string | null;
    error_file_id: string | null;
    usage: { input_tokens: number; output_tokens: number };
    lanes: { lane_key: string; execution: string; item_count: number; error_count: number; retry_count: number; billed_cost: Money }[];
    reserved_cost: Money;
    billed_cost: Money;
  };

  type Dimension = "day" | "key" | "project" | "route" | "lane_key" | "purpose";
  type UsageRow = Record<Dimension, string | null> &
    Partial<Record<"requests" | "errors" | "unpriced" | "input_tokens" | "output_tokens", number>> & { cost: Money };
  type Usage = List<UsageRow> & { from: string; to: string; cost: Money; monthly_budget: Money | null; budget_left: Money | null };
}
